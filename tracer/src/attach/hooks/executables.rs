//! Hooks on the loading and unloading of code objects.

use super::{after_success, on_slow_path, runtime};
use crate::api::hsa::Executable;
use crate::api::{Hook, hook};
use crate::code::objects;

pub fn add(hooks: &mut Vec<Hook>) {
    hook!(
        hooks,
        [
            hsa_executable_load_agent_code_object,
            hsa_executable_load_program_code_object,
            hsa_executable_load_code_object,
        ],
        |call| after_success(call, |args| {
            // SAFETY: the runtime has accepted it, and the hook below makes us forget it.
            objects::record_loaded(unsafe { Executable::from_handle(runtime(), args.executable) });
        })
    );
    hook!(hooks, [hsa_executable_freeze], |call| {
        after_success(call, |args| {
            // SAFETY: as above.
            objects::record_kernels(unsafe { Executable::from_handle(runtime(), args.executable) });
        })
    });
    hook!(hooks, [hsa_executable_destroy], |call| {
        on_slow_path(|| objects::unload(call.executable));
        call.forward()
    });
}
