//! rocprofv3's CSV files, with its names, columns and statistics.

mod sheet;
mod stats;

use std::collections::BTreeSet;
use std::path::Path;

use hsatap_format::files::plain;
use hsatap_trace::api::Function;
use hsatap_trace::error::Result;
use hsatap_trace::launch::Launch;
use hsatap_trace::names::ShortNames;
use hsatap_trace::process::Process;
use hsatap_trace::trace::Trace;
use hsatap_trace::walk::{Calls, Event};
use rustc_hash::FxHashMap;

use self::sheet::Sheet;
use self::stats::Moments;
use crate::filter::Filter;

const API: &str =
    "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp";
const KERNELS: &str = "Kind,Agent_Id,Queue_Id,Stream_Id,Thread_Id,Dispatch_Id,Kernel_Id,Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp,\
    LDS_Block_Size,Scratch_Size,VGPR_Count,Accum_VGPR_Count,SGPR_Count,Workgroup_Size_X,Workgroup_Size_Y,Workgroup_Size_Z,Grid_Size_X,Grid_Size_Y,Grid_Size_Z";
const COPIES: &str = "Kind,Direction,Stream_Id,Source_Agent_Id,Destination_Agent_Id,Correlation_Id,Start_Timestamp,End_Timestamp";
const AGENTS: &str = "Node_Id,Logical_Node_Id,Agent_Type,Cpu_Cores_Count,Simd_Count,Cpu_Core_Id_Base,Simd_Id_Base,Max_Waves_Per_Simd,Lds_Size_In_Kb,\
    Gds_Size_In_Kb,Num_Gws,Wave_Front_Size,Num_Xcc,Cu_Count,Array_Count,Num_Shader_Banks,Simd_Arrays_Per_Engine,Cu_Per_Simd_Array,Simd_Per_Cu,\
    Max_Slots_Scratch_Cu,Gfx_Target_Version,Vendor_Id,Device_Id,Location_Id,Domain,Drm_Render_Minor,Num_Sdma_Engines,Num_Sdma_Xgmi_Engines,\
    Num_Sdma_Queues_Per_Engine,Num_Cp_Queues,Max_Engine_Clk_Ccompute,Max_Engine_Clk_Fcompute,Sdma_Fw_Version,Fw_Version,Capability,Cu_Per_Engine,\
    Max_Waves_Per_Cu,Family_Id,Workgroup_Max_Size,Grid_Max_Size,Local_Mem_Size,Hive_Id,Gpu_Id,Workgroup_Max_Dim_X,Workgroup_Max_Dim_Y,\
    Workgroup_Max_Dim_Z,Grid_Max_Dim_X,Grid_Max_Dim_Y,Grid_Max_Dim_Z,Name,Vendor_Name,Product_Name,Model_Name";

/// Each pair of trace and statistics files: its name, its columns, and its name among the domains.
const KINDS: [(&str, &str, &str); 5] = [
    ("hip_api", API, "HIP_API"),
    ("hsa_api", API, "HSA_API"),
    ("marker_api", API, "MARKER_API"),
    ("kernel", KERNELS, "KERNEL_DISPATCH"),
    ("memory_copy", COPIES, "MEMORY_COPY"),
];
/// Markers of further names are left out of the statistics' rows, and counted together.
const NAME_LIMIT: usize = 100_000;

fn domain_of(function: &Function) -> &'static str {
    let domains = [
        ("__hip", "HIP_COMPILER_API_EXT"),
        ("hip", "HIP_RUNTIME_API_EXT"),
        ("hsa_amd", "HSA_AMD_EXT_API"),
        ("hsa_ext_program", "HSA_FINALIZE_EXT_API"),
        ("hsa_ext", "HSA_IMAGE_EXT_API"),
    ];
    domains
        .iter()
        .find(|(start, _)| function.name.starts_with(start))
        .map_or("HSA_CORE_API", |found| found.1)
}

/// Static LDS, and the three kinds of registers, as rocprofv3 counts them: as they are allocated.
fn resources(launch: &Launch) -> [u32; 4] {
    let described = launch
        .kernel
        .and_then(|kernel| kernel.descriptor)
        .zip(launch.object().and_then(|object| object.target.as_ref()));
    let Some((descriptor, target)) = described else {
        let stated = launch
            .metadata()
            .map(|found| [found.vgprs, found.agprs, found.sgprs])
            .unwrap_or_default()
            .map(Option::unwrap_or_default);
        return [launch.packet.lds, stated[0], stated[1], stated[2]];
    };
    let all = descriptor.allocated_vgprs(target);
    let plain = if target.has_unified_registers() {
        ((descriptor.resources[2] & 63) + 1) * 4
    } else {
        all
    };
    let scalar = if target.processor.starts_with("gfx1") {
        128
    } else {
        ((descriptor.resources[0] >> 6 & 15) / 2 + 1) * 16
    };
    [
        descriptor.lds.saturating_add(511) & !511,
        plain,
        all.saturating_sub(plain),
        scalar,
    ]
}

fn agents(process: &Process, stem: &str) -> Result {
    let (mut sheet, mut seen) = (
        Sheet::new(format!("{stem}agent_info.csv"), AGENTS),
        BTreeSet::new(),
    );
    for agent in process
        .agents
        .iter()
        .filter(|agent| seen.insert(agent.node))
    {
        let product = format!(
            "{}{}",
            if agent.is_gpu && process.virtual_driver.is_some() {
                "Virtual "
            } else {
                ""
            },
            agent.product
        );
        for column in AGENTS.split(',') {
            let known = |number: u32| (number != 0).then_some(number);
            let number = match column {
                "Agent_Type" => {
                    sheet.text(if agent.is_gpu { "GPU" } else { "CPU" });
                    continue;
                }
                "Name" => {
                    sheet.text(
                        agent
                            .target
                            .split(':')
                            .next()
                            .filter(|_| agent.is_gpu)
                            .unwrap_or(&product),
                    );
                    continue;
                }
                "Product_Name" => {
                    sheet.text(&product);
                    continue;
                }
                "Node_Id" | "Logical_Node_Id" => Some(agent.node),
                "Simd_Count" => known(agent.compute_units.saturating_mul(agent.simds_per_cu)),
                "Max_Waves_Per_Simd" => agent.waves_per_cu.checked_div(agent.simds_per_cu),
                "Wave_Front_Size" => known(agent.wave_size),
                "Cu_Count" => known(agent.compute_units),
                "Simd_Per_Cu" => known(agent.simds_per_cu),
                "Location_Id" => known(agent.pci as u32),
                "Max_Engine_Clk_Fcompute" => known(agent.clock_mhz),
                "Max_Waves_Per_Cu" => known(agent.waves_per_cu),
                _ => None,
            };
            sheet.bare(&number.map(|number| number.to_string()).unwrap_or_default());
        }
        sheet.end_row()?;
    }
    Ok(sheet.finish()?)
}

struct Files<'t> {
    process: &'t Process,
    sheets: [Sheet; 5],
    moments: [FxHashMap<String, Moments>; 5],
    streams: FxHashMap<u64, u64>,
    dispatches: u64,
}

impl Files<'_> {
    #[inline]
    fn count(&mut self, kind: usize, name: &str, (start, end): (u64, u64)) -> Result {
        let (all, time) = (&mut self.moments[kind], end.saturating_sub(start));
        match all.get_mut(name) {
            Some(moments) => moments.add(time),
            None => all
                .entry(
                    if all.len() < NAME_LIMIT {
                        name
                    } else {
                        "(others)"
                    }
                    .into(),
                )
                .or_default()
                .add(time),
        }
        Ok(self.sheets[kind].end_row()?)
    }

    #[inline]
    fn region(
        &mut self,
        kind: usize,
        [domain, name]: [&str; 2],
        tid: u32,
        id: u64,
        span: (u64, u64),
    ) -> Result {
        self.sheets[kind].text(domain).text(name).numbers(&[
            self.process.about.pid.into(),
            tid.into(),
            id,
            span.0,
            span.1,
        ]);
        self.count(kind, name, span)
    }

    fn stream(&mut self, stream: Option<u64>) -> u64 {
        let next = self.streams.len() as u64 + 1;
        stream
            .filter(|stream| *stream != 0)
            .map_or(0, |stream| *self.streams.entry(stream).or_insert(next))
    }

    fn launch(&mut self, launch: &Launch, span: (u64, u64)) -> Result {
        let (packet, origin, name) = (
            &launch.packet,
            &launch.origin,
            launch.name().unwrap_or("(unknown kernel)"),
        );
        let (stream, [lds, plain, accumulation, scalar]) =
            (self.stream(origin.stream), resources(launch));
        self.dispatches += 1;
        let sheet = self.sheets[3]
            .text("KERNEL_DISPATCH")
            .text(&format!("Agent {}", launch.gpu.map_or(0, |gpu| gpu.node)));
        sheet
            .numbers(&[
                launch.queue().into(),
                stream,
                origin.tid.into(),
                self.dispatches,
                packet.kernel.into(),
            ])
            .text(name);
        sheet
            .numbers(&[origin.call.unwrap_or(0), span.0, span.1])
            .numbers(&[lds, packet.scratch, plain, accumulation, scalar].map(u64::from));
        sheet
            .numbers(&packet.workgroup.map(u64::from))
            .numbers(&packet.grid.map(u64::from));
        self.count(3, name, span)
    }
}

/// What has no end is left out, as rocprofv3 leaves it out.
pub fn write(trace: &Trace, filter: &Filter, folder: &Path) -> Result {
    let (names, mut stems) = (ShortNames::new(&[trace]), BTreeSet::new());
    for process in trace
        .processes
        .iter()
        .filter(|process| filter.process(process))
    {
        let host = folder.join(
            Some(plain(&process.about.host))
                .filter(|host| !host.trim_matches('.').is_empty())
                .unwrap_or("host".into()),
        );
        std::fs::create_dir_all(&host)?;
        let stem = format!("{}/{}", host.display(), process.about.pid);
        let stem = if stems.insert(stem.clone()) {
            format!("{stem}_")
        } else {
            format!("{stem}-{}_", process.index)
        };
        let sheets =
            KINDS.map(|(name, columns, _)| Sheet::new(format!("{stem}{name}_trace.csv"), columns));
        let mut files = Files {
            process,
            sheets,
            moments: Default::default(),
            streams: FxHashMap::default(),
            dispatches: 0,
        };
        trace.walk(process, Calls::ByEnd, |event| match event {
            Event::Call(call) if filter.call(call) && call.function.api != "roctx" => {
                call.end.map_or(Ok(()), |end| {
                    files.region(
                        (call.function.api == "hsa").into(),
                        [domain_of(call.function), &call.function.name],
                        call.tid,
                        call.id,
                        (call.start, end),
                    )
                })
            }
            Event::Range(range) if filter.moment(range.tid, range.start) => {
                range.end.map_or(Ok(()), |end| {
                    files.region(
                        2,
                        ["MARKER_CORE_API", &range.name],
                        range.tid,
                        range.call,
                        (range.start, end),
                    )
                })
            }
            Event::Launch(launch) if filter.launch(launch, &names) => launch
                .ending
                .span()
                .map_or(Ok(()), |span| files.launch(launch, span)),
            // The copies that kernels do are among the kernels.
            Event::Transfer(copy) if copy.engine == "dma" && filter.transfer(copy) => {
                copy.ending.span().map_or(Ok(()), |span| {
                    let (name, stream) = (
                        format!(
                            "MEMORY_COPY_{}",
                            copy.direction.unwrap_or("none").to_uppercase()
                        ),
                        files.stream(copy.origin.stream),
                    );
                    let [from, to] = copy.gpus.map(|gpu| {
                        format!(
                            "Agent {}",
                            gpu.and_then(|gpu| process.gpu(gpu))
                                .map_or(0, |agent| agent.node)
                        )
                    });
                    files.sheets[4]
                        .text("MEMORY_COPY")
                        .text(&name)
                        .numbers(&[stream])
                        .text(&from)
                        .text(&to)
                        .numbers(&[copy.origin.call.unwrap_or(0), span.0, span.1]);
                    files.count(4, &name, span)
                })
            }
            _ => Ok(()),
        })?;
        files.sheets.into_iter().try_for_each(Sheet::finish)?;
        let mut domains = FxHashMap::default();
        for ((name, _, domain), rows) in KINDS.iter().zip(&files.moments) {
            stats::write(format!("{stem}{name}_stats.csv"), rows)?;
            domains.extend(
                rows.values()
                    .copied()
                    .reduce(Moments::merged)
                    .map(|all| (domain.to_string(), all)),
            );
        }
        stats::write(format!("{stem}domain_stats.csv"), &domains)?;
        agents(process, &stem)?;
    }
    Ok(())
}
