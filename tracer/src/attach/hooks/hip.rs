//! Hooks on HIP and ROCTx. Most learn what a host address or a handle stands for.

use super::{SUCCESS, after_success, forward_then, on_slow_path};
use crate::api::functions::hipKernelNameRef;
use crate::api::{self, Hook, hook};
use crate::code::modules::{self, record_name};
use crate::emit;
use crate::emit::groups;
use crate::gpu::{self, LaunchCall};
use crate::os::memory::peek;
use crate::recorder::window;

/// `hipMemcpyHostToDevice`.
const HOST_TO_DEVICE: u32 = 1;

pub fn add(hooks: &mut Vec<Hook>) {
    add_registrations(hooks);
    add_modules(hooks);
    add_look_ups(hooks);
    add_graph_changes(hooks);

    hook!(hooks, [hipConfigureCall], |call| {
        emit::call::configure_stream(call.stream);
        call.forward()
    });
    hook!(hooks, [hipGraphLaunch, hipGraphLaunch_spt], |call| {
        let _launch = LaunchCall::of_graph(call.graphExec);
        call.forward()
    });
    hook!(
        hooks,
        [
            hipModuleLaunchKernel,
            hipDrvLaunchKernelEx,
            hipExtModuleLaunchKernel,
            hipExtModuleLaunchKernel_mangled_v5,
            hipHccModuleLaunchKernel,
            hipHccModuleLaunchKernel_mangled_v5,
        ],
        |call| {
            let _launch = LaunchCall::of_kernel(call.extra);
            call.forward()
        }
    );
    hook!(hooks, [hipMemcpyAsync], |call| {
        if call.kind == HOST_TO_DEVICE && groups::may_be_table(call.sizeBytes) {
            on_slow_path(|| groups::note_upload(call.dst, call.src, call.sizeBytes as usize));
        }
        call.forward()
    });
    hook!(hooks, [roctxProfilerPause], |call| {
        forward_then(call, |_, _| window::set_paused(true))
    });
    hook!(hooks, [roctxProfilerResume], |call| {
        forward_then(call, |_, _| window::set_paused(false))
    });
}

/// The calls that the compiler puts in a library's constructor and destructor.
fn add_registrations(hooks: &mut Vec<Hook>) {
    hook!(hooks, [__hipRegisterFatBinary], |call| {
        forward_then(call, |args, handle| {
            modules::record_fat_binary(handle, args.data)
        })
    });
    hook!(hooks, [__hipUnregisterFatBinary], |call| {
        forward_then(call, |args, ()| modules::record_unload(args.modules))
    });
    hook!(hooks, [__hipRegisterFunction], |call| {
        forward_then(call, |args, ()| {
            record_name(args.hostFunction, args.modules, args.deviceName)
        })
    });
    hook!(
        hooks,
        [__hipRegisterVar, __hipRegisterSurface, __hipRegisterTexture],
        |call| {
            forward_then(call, |args, ()| {
                record_name(args.var, args.modules, args.deviceVar)
            })
        }
    );
    // A program names a managed variable by its pointer, or by where that leads.
    hook!(hooks, [__hipRegisterManagedVar], |call| {
        forward_then(call, |args, ()| {
            record_name(args.pointer, args.hipModule, args.name);
            record_name(peek(args.pointer), args.hipModule, args.name);
        })
    });
}

/// The handle that a load wrote. A load that failed is recorded too, with the handle 0, because it
/// shows which targets were on offer.
fn loaded_handle(status: u32, out: u64) -> u64 {
    if status == SUCCESS { peek(out) } else { 0 }
}

fn add_modules(hooks: &mut Vec<Hook>) {
    hook!(hooks, [hipModuleLoad], |call| {
        forward_then(call, |args, status| {
            modules::record_file(loaded_handle(status, args.module), args.fname);
        })
    });
    hook!(hooks, [hipLibraryLoadFromFile], |call| {
        forward_then(call, |args, status| {
            modules::record_file(loaded_handle(status, args.library), args.fileName);
        })
    });
    hook!(
        hooks,
        [
            hipModuleLoadData,
            hipModuleLoadDataEx,
            hipModuleLoadDataEx_v5
        ],
        |call| {
            forward_then(call, |args, status| {
                modules::record_image(loaded_handle(status, args.module), args.image);
            })
        }
    );
    hook!(hooks, [hipModuleLoadFatBinary], |call| {
        forward_then(call, |args, status| {
            modules::record_image(loaded_handle(status, args.module), args.fatbin);
        })
    });
    hook!(hooks, [hipLibraryLoadData], |call| {
        forward_then(call, |args, status| {
            modules::record_image(loaded_handle(status, args.library), args.code);
        })
    });
    hook!(hooks, [hipModuleUnload], |call| {
        after_success(call, |args| modules::record_unload(args.module))
    });
    hook!(hooks, [hipLibraryUnload], |call| {
        after_success(call, |args| modules::record_unload(args.library))
    });
}

fn note_graph_change(executable: u64) {
    gpu::forget_nodes();
    emit::call::note_graph_change(executable);
}

/// The calls that decide which kernels an executable graph launches.
fn add_graph_changes(hooks: &mut Vec<Hook>) {
    hook!(
        hooks,
        [
            hipGraphInstantiate,
            hipGraphInstantiateWithFlags,
            hipGraphInstantiateWithParams
        ],
        |call| after_success(call, |args| note_graph_change(peek(args.pGraphExec)))
    );
    hook!(
        hooks,
        [
            hipGraphExecUpdate,
            hipGraphExecKernelNodeSetParams,
            hipGraphExecChildGraphNodeSetParams,
            hipGraphNodeSetEnabled
        ],
        |call| forward_then(call, |args, _| note_graph_change(args.hGraphExec))
    );
    hook!(hooks, [hipGraphExecNodeSetParams], |call| {
        forward_then(call, |args, _| note_graph_change(args.graphExec))
    });
}

/// The calls that give a handle or an address for a name.
fn add_look_ups(hooks: &mut Vec<Hook>) {
    hook!(hooks, [hipModuleGetFunction], |call| {
        after_success(call, |args| {
            record_name(peek(args.function), args.module, args.kname)
        })
    });
    hook!(hooks, [hipLibraryGetKernel], |call| {
        after_success(call, |args| {
            record_name(peek(args.pKernel), args.library, args.name)
        })
    });
    hook!(hooks, [hipModuleGetGlobal], |call| {
        after_success(call, |args| {
            record_name(peek(args.dptr), args.hmod, args.name)
        })
    });
    hook!(hooks, [hipLibraryGetGlobal, hipLibraryGetManaged], |call| {
        after_success(call, |args| {
            record_name(peek(args.dptr), args.library, args.name)
        })
    });
    hook!(hooks, [hipModuleGetTexRef], |call| {
        after_success(call, |args| {
            record_name(peek(args.texRef), args.hmod, args.name)
        })
    });
    hook!(hooks, [hipGetFuncBySymbol], |call| {
        after_success(call, |args| {
            if api::real_address(hipKernelNameRef::FUNCTION.op) != 0 {
                let function = peek(args.functionPtr);
                // SAFETY: it is bound, and only reads the name of the handle that HIP has just given.
                let name = unsafe { hipKernelNameRef::real()(function) };
                record_name(function, 0, name);
            }
        })
    });
}
