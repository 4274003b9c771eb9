//! Records the agents, the driver under them, and the faults that they raise.

use std::path::Path;

use hsatap_format::entry::{self, Fault, VirtualDriver};

use crate::api::hsa::{Agent, AgentNumber, MemoryFault, Runtime};
use crate::emit;
use crate::os::clock;
use crate::os::loader::Scope;

/// The devices of Linux's driver and of Windows' subsystem for Linux.
const DRIVER_DEVICES: [&str; 2] = ["/dev/kfd", "/dev/dxg"];
const DRIVER_NODES: &str = "/sys/devices/virtual/kfd/kfd/topology/nodes";

pub fn record_all(runtime: Runtime) {
    if let Some(description) = virtual_driver() {
        let description = description.into();
        emit::entry(VirtualDriver { description });
    }
    let mut cpu_count = 0;
    let mut gpu_count = 0;
    for agent in runtime.agents() {
        let mut description = describe(agent);
        let count = if description.is_gpu {
            &mut gpu_count
        } else {
            &mut cpu_count
        };
        description.index = *count;
        *count += 1;
        emit::entry(description);
    }
}

pub fn record_fault(fault: &MemoryFault) {
    emit::entry(Fault {
        time: clock::now(),
        agent: fault.agent,
        address: fault.address,
        reasons: fault.reasons,
    });
}

/// What stands in for the driver, if anything does. GPU times are then made up.
fn virtual_driver() -> Option<&'static str> {
    if Scope::DEFAULT.find(c"HSATAP_VGPU_PRESENT").is_some() {
        return Some("hsatap's virtual GPU");
    }
    let has_driver = DRIVER_DEVICES.iter().any(|path| Path::new(path).exists());
    (!has_driver).then_some("a stand-in for the driver")
}

fn describe(agent: Agent) -> entry::Agent {
    let node = agent.number(AgentNumber::DriverNode);
    let common = entry::Agent {
        handle: agent.handle(),
        node,
        product: agent.product_name().trim().into(),
        pools: agent.pools(),
        ..entry::Agent::default()
    };
    if !agent.is_gpu() {
        return common;
    }

    let isa = agent.isa_name();
    let target = isa.split_once("--").map_or(&*isa, |(_, target)| target);
    let pci_domain = u64::from(agent.number(AgentNumber::PciDomain));
    let pci_location = u64::from(agent.number(AgentNumber::PciLocation));
    let properties = std::fs::read_to_string(format!("{DRIVER_NODES}/{node}/properties"));
    entry::Agent {
        is_gpu: true,
        target: target.into(),
        pci: (pci_domain << 32) | pci_location,
        compute_units: agent.number(AgentNumber::ComputeUnits),
        simds_per_cu: agent.number(AgentNumber::SimdsPerCu),
        waves_per_cu: agent.number(AgentNumber::WavesPerCu),
        wave_size: agent.number(AgentNumber::WaveSize),
        clock_mhz: agent.number(AgentNumber::ClockMhz),
        driver_target: processor_in(&properties.unwrap_or_default()).unwrap_or_default(),
        ..common
    }
}

/// The processor in a node's properties, where 90010 stands for gfx90a.
fn processor_in(properties: &str) -> Option<String> {
    let mut lines = properties.lines();
    let version = lines.find_map(|line| line.strip_prefix("gfx_target_version "))?;
    let version: u32 = version.parse().ok()?;
    let major = version / 10000;
    let minor = version / 100 % 100;
    let stepping = version % 100;
    (version != 0).then(|| format!("gfx{major}{minor:x}{stepping:x}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_drivers_version_number_gives_the_processor() {
        let processor =
            |version| processor_in(&format!("simd_count 4\ngfx_target_version {version}\n"));
        assert_eq!(processor(90010).unwrap(), "gfx90a");
        assert_eq!(processor(120500).unwrap(), "gfx1250");
        assert_eq!(processor(0), None);
    }
}
