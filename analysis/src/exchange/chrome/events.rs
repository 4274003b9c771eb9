//! Turns one process's events into slices with names and arguments.

use hsatap_trace::api::Role;
use hsatap_trace::call::Call;
use hsatap_trace::launch::Launch;
use hsatap_trace::names::ShortNames;
use hsatap_trace::site::Site;
use hsatap_trace::transfer::{Blit, Transfer};
use hsatap_trace::value::Value;
use hsatap_trace::walk::Event;

use super::event_list::{Members, Slice, json_of};
use super::timeline::{GpuWork, Timeline};
use crate::exchange::collectives::RankLists;
use crate::exchange::tracks::gpu_of_copy;
use crate::filter::Filter;
use crate::tables::memo::{CallInputs, Inputs, Memo};

/// How the calls that submit work are named.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Naming {
    Hip,
    Cuda,
}

/// How the name of a call that never returned ends.
pub(super) const UNFINISHED: &str = " (unfinished)";

/// The JSON of one process's recent names and arguments.
#[derive(Default)]
struct Memos {
    function_names: Memo,
    call_arguments: Memo,
    kernel_names: Memo,
    kernel_sizes: Memo,
}

/// Writes the events of one process.
pub struct ProcessWriter<'a> {
    timeline: Timeline<'a>,
    naming: Naming,
    rank_lists: &'a RankLists,
    memos: Memos,
}

impl<'a> ProcessWriter<'a> {
    pub fn new(timeline: Timeline<'a>, naming: Naming, rank_lists: &'a RankLists) -> Self {
        Self {
            timeline,
            naming,
            rank_lists,
            memos: Memos::default(),
        }
    }

    /// The bytes that are ready for the file.
    #[inline]
    pub fn encoded(&mut self) -> &mut Vec<u8> {
        &mut self.timeline.file.events.out
    }

    #[inline]
    pub fn write_event(&mut self, event: Event, site: &Site, filter: &Filter, names: &ShortNames) {
        match event {
            // ROCTx's calls are shown as the ranges that they make.
            Event::Call(call) if filter.call(call) && call.function.api != "roctx" => {
                self.write_call(call);
            }
            Event::Launch(launch) if filter.launch(launch, names) && !is_shown_as_copy(launch) => {
                self.write_launch(launch, site, names);
            }
            Event::Transfer(copy) if filter.transfer(copy) => self.write_copy(copy, site),
            Event::Range(range) if filter.range(range) => self.timeline.write_range(range),
            Event::Thread(tid, name) => {
                let track = self.timeline.thread(tid);
                let heading = format!("thread {tid} ({name})");
                self.timeline.file.events.name_thread(track, heading);
            }
            _ => {}
        }
    }

    fn write_call(&mut self, call: &Call) {
        // Readers tie GPU work to the program's own calls, and must not count the runtime's too.
        let is_programs_own = call.enters_runtime();
        let category = if is_programs_own {
            "cuda_runtime"
        } else if call.function.api == "rccl" {
            "cpu_op"
        } else {
            "hsa_runtime"
        };
        let own_name = &*call.function.name;
        let has_returned = call.end.is_some();
        let is_renamed = self.naming == Naming::Cuda && is_programs_own && has_returned;
        let cuda_name = is_renamed.then(|| cuda_name_of(call)).flatten();

        let variant: [u64; 3] = [
            call.function.op.into(),
            has_returned.into(),
            is_renamed.into(),
        ];
        let name = self.memos.function_names.get([&variant, &[], &[]], |json| {
            let ending = if has_returned { "" } else { UNFINISHED };
            Value::from(format!("{}{ending}", cuda_name.unwrap_or(own_name))).write_json(json);
        });
        let arguments = self
            .memos
            .call_arguments
            .get(CallInputs::of(call).parts(), |json| {
                Value::fields(call.args()).write_json(json);
            });

        let slice = Slice {
            category,
            name,
            track: self.timeline.thread(call.tid),
            start: call.start,
            end: call.end.unwrap_or(call.start),
        };
        self.timeline.file.events.slice(&slice, |members| {
            if is_programs_own {
                members.add("correlation", &call.id.into());
            }
            if cuda_name.is_some() {
                members.add("function", &own_name.into());
            }
            members.add_json("arguments", arguments);
            members.add("result", &call.result());
            self.timeline.stacks.add(call.process, call.stack, members);
        });
    }

    fn write_launch(&mut self, launch: &Launch, site: &Site, names: &ShortNames) {
        let packet = &launch.packet;
        let name = self
            .memos
            .kernel_names
            .get([&[packet.kernel.into()], &[], &[]], |json| {
                Value::from(launch.name().unwrap_or(names.of(None))).write_json(json);
            });
        let inputs: Inputs = [
            &packet.grid.map(u64::from),
            &packet.workgroup.map(u64::from),
            &[packet.lds.into()],
        ];
        let sizes = self.memos.kernel_sizes.get(inputs, |json| {
            let mut members = Members::new(json);
            if launch.has_sizes() {
                // Kineto counts a grid in workgroups, where HSA counts work-items.
                members.add("grid", &Value::list(launch.workgroups()));
                members.add("block", &Value::list(packet.workgroup));
            }
            members.add("shared memory", &packet.lds.into());
        });

        let work = GpuWork {
            category: "kernel",
            name,
            gpu: launch.gpu.map_or(0, |gpu| gpu.index),
            queue: launch.queue(),
            stream: launch.stream_id(),
            origin: &launch.origin,
            site,
            ending: launch.ending,
        };
        let collective = self.rank_lists.arguments(launch.process, site);
        self.timeline.write_gpu_work(&work, |members| {
            members.add_all(sizes);
            if let Some(cluster) = launch.cluster() {
                members.add("cluster", &Value::list(cluster.map(u64::from)));
            }
            for (key, value) in &collective {
                members.add_known(key, value);
            }
        });
    }

    fn write_copy(&mut self, copy: &Transfer, site: &Site) {
        let is_fill = copy.direction == Some("fill");
        let work = GpuWork {
            category: if is_fill { "gpu_memset" } else { "gpu_memcpy" },
            name: &json_of(copy_name(copy)),
            gpu: gpu_of_copy(copy).unwrap_or(0),
            queue: 0,
            stream: copy.stream_id(),
            origin: &copy.origin,
            site,
            ending: copy.ending,
        };
        self.timeline.write_gpu_work(&work, |members| {
            members.add_known("bytes", &copy.bytes.into());
            members.add_known("memory bandwidth (GB/s)", &copy.bandwidth().into());
        });
    }
}

/// The name by which HolisticTraceAnalysis knows a call that submits work. It knows no others.
fn cuda_name_of(call: &Call) -> Option<&'static str> {
    let function = call.function;
    match function.role {
        Role::Launch | Role::GraphLaunch => Some("cudaLaunchKernel"),
        Role::Transfer if function.name.contains("Memset") => Some("cudaMemsetAsync"),
        Role::Transfer => Some("cudaMemcpyAsync"),
        _ => None,
    }
}

/// A copy that one of HIP's own kernels does is both a launch and a copy, and is shown only once.
/// An imported trace has no arguments to tell the copy from, so there it is only a launch.
fn is_shown_as_copy(launch: &Launch) -> bool {
    !launch.process.is_imported() && Blit::of(launch).is_some()
}

fn copy_name(copy: &Transfer) -> &'static str {
    match copy.direction {
        Some("fill") => "Memset (Device)",
        Some("host_to_device") => "Memcpy HtoD (Host -> Device)",
        Some("device_to_host") => "Memcpy DtoH (Device -> Host)",
        Some("device_to_device") => "Memcpy DtoD (Device -> Device)",
        Some(_) => "Memcpy HtoH (Host -> Host)",
        None => "Memcpy",
    }
}
