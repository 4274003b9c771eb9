//! The rows of rocprofv3's CSV files, in its own dialect or that of `rocpd convert`.

use std::io;

use hsatap_format::entry::Agent;

use crate::exchange::sheet::Row;
use crate::exchange::staging::{
    AgentRef, Api, Call, Direction, Kernel, Launch, Listing, Range, Request, RunId, Sizes, Span,
    Stage, Thread, Work, WorkKind, pci_address,
};

pub fn span_of(row: &Row) -> io::Result<Span> {
    Ok(Span {
        start: row.number(&["Start_Timestamp"])?,
        end: row.number(&["End_Timestamp", "Stop_Timestamp"])?,
    })
}

/// Reads `Agent 4`, `GPU 0`, `CPU 0` or a bare number.
fn agent_of(row: &Row, heading: &'static str, is_gpu: bool) -> io::Result<AgentRef> {
    let text = row.text(&[heading]);
    let after_first_letter = text.get(1..3).unwrap_or_default();
    Ok(AgentRef {
        is_gpu,
        number: row.labelled_number(&[heading])?,
        counts_by_type: after_first_letter.eq_ignore_ascii_case("PU"),
    })
}

/// A kernel as every version of the profiler describes it.
pub fn kernel_of(row: &Row, stage: &mut Stage) -> io::Result<Kernel> {
    Ok(Kernel {
        vgprs: row.optional_number(&["VGPR_Count", "Arch_VGPR", "vgpr"])?,
        agprs: row.optional_number(&["Accum_VGPR_Count", "Accum_VGPR"])?,
        sgprs: row.optional_number(&["SGPR_Count", "SGPR"])?,
        ..stage.kernel(&row.required_text(&["Kernel_Name"])?)?
    })
}

/// Files of counters, and those of the earlier profilers, have only the product of each size's axes.
pub fn sizes_of(row: &Row) -> io::Result<Sizes> {
    let mut sizes = Sizes {
        lds: row.number_or_zero(&[
            "LDS_Block_Size",
            "Group_Segment_Size",
            "LDS_Per_Workgroup",
            "lds",
        ])?,
        scratch: row.number_or_zero(&[
            "Scratch_Size",
            "Private_Segment_Size",
            "Scratch_Per_Workitem",
            "scr",
        ])?,
        ..Sizes::default()
    };
    if row.header.has("Grid_Size_X") {
        sizes.workgroup = [
            row.number(&["Workgroup_Size_X"])?,
            row.number(&["Workgroup_Size_Y"])?,
            row.number(&["Workgroup_Size_Z"])?,
        ];
        sizes.grid = [
            row.number(&["Grid_Size_X"])?,
            row.number(&["Grid_Size_Y"])?,
            row.number(&["Grid_Size_Z"])?,
        ];
    } else if let Ok(grid) = row.number_or_zero::<u64>(&["Grid_Size", "grd"])?.try_into() {
        // A product that no axis could hold stays unknown.
        sizes.workgroup = [row.number_or_zero(&["Workgroup_Size", "wgr"])?, 1, 1];
        sizes.grid = [grid, 1, 1];
    }
    if sizes.workgroup[0] == 0 || sizes.grid[0] == 0 {
        sizes.workgroup = [0; 3];
    }
    Ok(sizes)
}

fn launch_of(row: &Row, stage: &mut Stage) -> io::Result<Launch> {
    Ok(Launch {
        queue: row.number_or_zero(&["Queue_Id"])?,
        dispatch: row.number_or_zero(&["Dispatch_Id"])?,
        sizes: Some(sizes_of(row)?),
        ..Launch::new(kernel_of(row, stage)?, agent_of(row, "Agent_Id", true)?)
    })
}

fn work_of(row: &Row, kind: WorkKind, span: Option<Span>) -> io::Result<Work> {
    Ok(Work {
        kind,
        pid: row.optional_number(&["Process_Id"])?,
        tid: row.optional_number(&["Thread_Id"])?,
        correlation: row.number_or_zero(&["Correlation_Id"])?,
        stream: row.optional_number(&["Stream_Id"])?,
        span,
    })
}

pub fn add_launch(row: &Row, run: RunId, stage: &mut Stage) -> io::Result<()> {
    let kind = WorkKind::Launch(launch_of(row, stage)?);
    stage.add_work(run, work_of(row, kind, Some(span_of(row)?))?)
}

/// Such a row has one counter's value, with all else about its launch.
pub fn add_counter(row: &Row, run: RunId, stage: &mut Stage) -> io::Result<()> {
    let name = stage.text(&row.required_text(&["Counter_Name"])?)?;
    let launch = Launch {
        counters: vec![(name, row.real("Counter_Value")?)],
        listing: Listing::Counters,
        ..launch_of(row, stage)?
    };
    let has_times = row.header.has("Start_Timestamp");
    let span = has_times.then(|| span_of(row)).transpose()?;
    stage.add_work(run, work_of(row, WorkKind::Launch(launch), span)?)
}

pub fn add_copy(row: &Row, run: RunId, stage: &mut Stage) -> io::Result<()> {
    let name = row.text(&["Direction"]);
    let bytes = row.optional_number(&["Bytes"])?;
    let kind = match Direction::named(&name) {
        Some(Direction::Copy { from_gpu, to_gpu }) => WorkKind::Transfer {
            source: Some(agent_of(row, "Source_Agent_Id", from_gpu)?),
            destination: agent_of(row, "Destination_Agent_Id", to_gpu)?,
            bytes,
        },
        _ if name.to_uppercase().starts_with("MEMORY_COPY") => {
            stage.skip("copies with no direction");
            return Ok(());
        }
        _ => {
            let cause = format!("Direction: `{name}` is not a direction");
            return Err(io::Error::other(cause));
        }
    };
    stage.add_work(run, work_of(row, kind, Some(span_of(row)?))?)
}

/// Adds a call, a range or a mark. rocprofv2's calls have the same columns, but for their thread.
pub fn add_region(row: &Row, run: RunId, stage: &mut Stage) -> io::Result<()> {
    let domain = row.required_text(&["Domain", "Category"])?.to_uppercase();
    let span = span_of(row)?;
    let thread = if row.header.has("Thread_Id") {
        Thread {
            pid: row.number(&["Process_Id"])?,
            tid: row.number(&["Thread_Id"])?,
        }
    } else {
        let pid = stage.runs[run].pid.unwrap_or(0);
        Thread { pid, tid: 0 }
    };

    if let Some(api) = Api::of_domain(&domain) {
        let call = Call {
            api,
            name: &row.required_text(&["Function", "Name"])?,
            thread,
            correlation: row.number_or_zero(&["Correlation_Id"])?,
            span,
            request: Request::default(),
        };
        stage.add_call(run, &call)
    } else if domain.starts_with("MARKER") {
        let range = Range {
            // A marker's message may be empty.
            name: &row.text(&["Function"]),
            thread,
            span,
            product: None,
        };
        stage.add_range(run, &range)
    } else {
        stage.skip(super::OTHER_APIS);
        Ok(())
    }
}

pub fn add_agent(row: &Row, run: RunId, stage: &mut Stage) -> io::Result<()> {
    let is_gpu = row.text(&["Agent_Type"]).eq_ignore_ascii_case("GPU");
    let agent = Agent {
        is_gpu,
        node: row.number(&["Logical_Node_Id", "Node_Id"])?,
        target: if is_gpu {
            row.text(&["Name"]).into()
        } else {
            String::new()
        },
        product: row.text(&["Product_Name"]).into(),
        compute_units: row.number_or_zero(&["Cu_Count"])?,
        simds_per_cu: row.number_or_zero(&["Simd_Per_Cu"])?,
        waves_per_cu: row.number_or_zero(&["Max_Waves_Per_Cu"])?,
        wave_size: row.number_or_zero(&["Wave_Front_Size"])?,
        clock_mhz: row.number_or_zero(&["Max_Engine_Clk_Fcompute"])?,
        pci: pci_address(
            row.number_or_zero(&["Domain"])?,
            row.number_or_zero(&["Location_Id"])?,
        ),
        ..Agent::default()
    };
    stage.runs[run].agents.insert(agent.node, agent);
    Ok(())
}
