//! Records the agents, the driver under them, and the faults that they raise.

use std::path::Path;

use hsatap_format::entry::{Agent, Fault, VirtualDriver};

use super::{collect, info, info_text};
use crate::hip::loader;
use crate::{api, clock, recorder, work};

const WAVE_SIZE: u32 = 6;
const DEVICE: u32 = 17;
const ISA: u32 = 19;
const COMPUTE_UNITS: u32 = 0xa002;
const CLOCK_MHZ: u32 = 0xa003;
const DRIVER_NODE: u32 = 0xa004;
const PCI_LOCATION: u32 = 0xa006;
const PRODUCT: u32 = 0xa009;
const WAVES_PER_CU: u32 = 0xa00a;
const SIMDS_PER_CU: u32 = 0xa00b;
const PCI_DOMAIN: u32 = 0xa00f;
const DEVICE_GPU: u32 = 1;
const ISA_NAME_LENGTH: u32 = 0;
const ISA_NAME: u32 = 1;

/// # Safety
/// The core and AMD tables must be bound.
pub unsafe fn record() {
    if loader::lookup(libc::RTLD_DEFAULT, c"HSATAP_VGPU_PRESENT").is_some() {
        recorder::write(VirtualDriver {
            description: "hsatap's virtual GPU".into(),
        });
    } else if !["/dev/kfd", "/dev/dxg"]
        .iter()
        .any(|device| Path::new(device).exists())
    {
        recorder::write(VirtualDriver {
            description: "a stand-in for the driver".into(),
        });
    }
    let mut counts = [0, 0];
    // SAFETY: the caller's promise, and each callback has the signature that the runtime expects.
    unsafe {
        for handle in collect(|callback, data| api::hsa_iterate_agents::real()(callback, data)) {
            let mut agent = describe(handle);
            let count = &mut counts[usize::from(agent.is_gpu)];
            (agent.index, *count) = (*count, *count + 1);
            recorder::write(agent);
        }
        api::hsa_amd_register_system_event_handler::real()(on_event as *const () as u64, 0);
    }
}

/// Whether an agent is a GPU.
///
/// # Safety
/// The core table must be bound.
pub unsafe fn is_gpu(agent: u64) -> bool {
    // SAFETY: the caller's promise, and the attribute yields four bytes.
    info::<u32>(|value| unsafe { api::hsa_agent_get_info::real()(agent, DEVICE, value) })
        == DEVICE_GPU
}

unsafe fn describe(handle: u64) -> Agent {
    // SAFETY: the tables are bound, and each attribute yields the type that it is read as.
    unsafe {
        let query =
            |attribute| move |value| api::hsa_agent_get_info::real()(handle, attribute, value);
        let number = |attribute| info::<u32>(query(attribute));
        let pools = api::hsa_amd_agent_iterate_memory_pools::real();
        let agent = Agent {
            handle,
            node: number(DRIVER_NODE),
            product: info_text(64, query(PRODUCT)).trim().into(),
            pools: collect(|callback, data| pools(handle, callback, data)),
            ..Agent::default()
        };
        if !is_gpu(handle) {
            return agent;
        }
        let isa: u64 = info(query(ISA));
        let query_isa =
            |attribute| move |value| api::hsa_isa_get_info_alt::real()(isa, attribute, value);
        let name = info_text(
            info::<u32>(query_isa(ISA_NAME_LENGTH)) as usize,
            query_isa(ISA_NAME),
        );
        Agent {
            is_gpu: true,
            target: name
                .split_once("--")
                .map_or(&*name, |(_, target)| target)
                .into(),
            pci: u64::from(number(PCI_DOMAIN)) << 32 | u64::from(number(PCI_LOCATION)),
            compute_units: number(COMPUTE_UNITS),
            simds_per_cu: number(SIMDS_PER_CU),
            waves_per_cu: number(WAVES_PER_CU),
            wave_size: number(WAVE_SIZE),
            clock_mhz: number(CLOCK_MHZ),
            driver_target: driver_target(agent.node).unwrap_or_default(),
            ..agent
        }
    }
}

fn driver_target(node: u32) -> Option<String> {
    let properties = std::fs::read_to_string(format!(
        "/sys/devices/virtual/kfd/kfd/topology/nodes/{node}/properties"
    ))
    .ok()?;
    let version: u32 = properties
        .lines()
        .find_map(|line| line.strip_prefix("gfx_target_version "))?
        .parse()
        .ok()?;
    (version != 0).then(|| {
        format!(
            "gfx{}{:x}{:x}",
            version / 10000,
            version / 100 % 100,
            version % 100
        )
    })
}

#[repr(C)]
struct Event {
    kind: u32,
    agent: u64,
    address: u64,
    reasons: u32,
}

/// It reports every event as not handled, so the runtime goes on as it would without us.
extern "C" fn on_event(event: &Event, _: u64) -> u32 {
    const MEMORY_FAULT: u32 = 0;
    const NOT_HANDLED: u32 = 0x1000;
    if event.kind == MEMORY_FAULT {
        let Event {
            agent,
            address,
            reasons,
            ..
        } = *event;
        recorder::write(Fault {
            time: clock::now(),
            agent,
            address,
            reasons,
        });
    }
    work::collect_finished();
    NOT_HANDLED
}
