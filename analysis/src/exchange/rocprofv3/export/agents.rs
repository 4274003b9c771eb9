//! rocprofv3's `agent_info.csv`: a row for each CPU and GPU.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;

use hsatap_codeobj::target::processor_of;
use hsatap_format::entry::Agent;
use hsatap_trace::process::Process;

use super::csv_file::CsvFile;

/// All of rocprofv3's columns, because scripts may count them. Those that a trace cannot fill stay empty.
const HEADINGS: &[&str] = &[
    "Node_Id",
    "Logical_Node_Id",
    "Agent_Type",
    "Cpu_Cores_Count",
    "Simd_Count",
    "Cpu_Core_Id_Base",
    "Simd_Id_Base",
    "Max_Waves_Per_Simd",
    "Lds_Size_In_Kb",
    "Gds_Size_In_Kb",
    "Num_Gws",
    "Wave_Front_Size",
    "Num_Xcc",
    "Cu_Count",
    "Array_Count",
    "Num_Shader_Banks",
    "Simd_Arrays_Per_Engine",
    "Cu_Per_Simd_Array",
    "Simd_Per_Cu",
    "Max_Slots_Scratch_Cu",
    "Gfx_Target_Version",
    "Vendor_Id",
    "Device_Id",
    "Location_Id",
    "Domain",
    "Drm_Render_Minor",
    "Num_Sdma_Engines",
    "Num_Sdma_Xgmi_Engines",
    "Num_Sdma_Queues_Per_Engine",
    "Num_Cp_Queues",
    "Max_Engine_Clk_Ccompute",
    "Max_Engine_Clk_Fcompute",
    "Sdma_Fw_Version",
    "Fw_Version",
    "Capability",
    "Cu_Per_Engine",
    "Max_Waves_Per_Cu",
    "Family_Id",
    "Workgroup_Max_Size",
    "Grid_Max_Size",
    "Local_Mem_Size",
    "Hive_Id",
    "Gpu_Id",
    "Workgroup_Max_Dim_X",
    "Workgroup_Max_Dim_Y",
    "Workgroup_Max_Dim_Z",
    "Grid_Max_Dim_X",
    "Grid_Max_Dim_Y",
    "Grid_Max_Dim_Z",
    "Name",
    "Vendor_Name",
    "Product_Name",
    "Model_Name",
];

pub fn write(process: &Process, path: PathBuf) -> io::Result<()> {
    let mut file = CsvFile::new(path, HEADINGS);
    let mut written_nodes = BTreeSet::new();
    for agent in &process.agents {
        // Each `hsa_init` brings the agents again.
        if written_nodes.insert(agent.node) {
            write_row(&mut file, process, agent)?;
        }
    }
    file.finish()
}

fn write_row(file: &mut CsvFile, process: &Process, agent: &Agent) -> io::Result<()> {
    let is_virtual = agent.is_gpu && process.virtual_driver.is_some();
    let product = if is_virtual {
        format!("Virtual {}", agent.product)
    } else {
        agent.product.clone()
    };
    // A target is a processor and its features, as in `gfx90a:xnack-`.
    let processor = processor_of(&agent.target);

    for &heading in HEADINGS {
        match heading {
            "Agent_Type" => file.text(if agent.is_gpu { "GPU" } else { "CPU" }),
            "Name" if agent.is_gpu => file.text(processor),
            "Name" | "Product_Name" => file.text(&product),
            _ => match number_under(heading, agent) {
                Some(number) => file.number(number),
                None => file.unquoted(""),
            },
        }
    }
    file.end_row()
}

fn number_under(heading: &str, agent: &Agent) -> Option<u32> {
    // The trace has 0 for what the runtime did not tell.
    let if_known = |number: u32| (number != 0).then_some(number);
    match heading {
        "Node_Id" | "Logical_Node_Id" => Some(agent.node),
        "Simd_Count" => if_known(agent.compute_units.saturating_mul(agent.simds_per_cu)),
        "Max_Waves_Per_Simd" => agent.waves_per_cu.checked_div(agent.simds_per_cu),
        "Wave_Front_Size" => if_known(agent.wave_size),
        "Cu_Count" => if_known(agent.compute_units),
        "Simd_Per_Cu" => if_known(agent.simds_per_cu),
        "Domain" => if_known((agent.pci >> u32::BITS) as u32),
        "Location_Id" => if_known(agent.pci as u32),
        "Max_Engine_Clk_Fcompute" => if_known(agent.clock_mhz),
        "Max_Waves_Per_Cu" => if_known(agent.waves_per_cu),
        _ => None,
    }
}
