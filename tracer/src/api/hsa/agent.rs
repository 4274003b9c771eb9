//! Agents: the CPUs and GPUs.

use super::{Runtime, SUCCESS, query};
use crate::api::functions::*;

const ISA: u32 = 19;
const PRODUCT_NAME: u32 = 0xa009;
const PRODUCT_NAME_LEN: usize = 64;
const ISA_NAME_LENGTH: u32 = 0;
const ISA_NAME: u32 = 1;
const DEVICE_GPU: u32 = 1;

/// The attributes whose value is a `u32`.
#[derive(Clone, Copy)]
pub enum AgentNumber {
    WaveSize = 6,
    Device = 17,
    ComputeUnits = 0xa002,
    ClockMhz = 0xa003,
    DriverNode = 0xa004,
    PciLocation = 0xa006,
    WavesPerCu = 0xa00a,
    SimdsPerCu = 0xa00b,
    PciDomain = 0xa00f,
}

#[derive(Clone, Copy)]
pub struct Agent {
    runtime: Runtime,
    handle: u64,
}

impl Agent {
    /// # Safety
    /// The runtime must have given or accepted this handle, and not shut down while it is used.
    pub unsafe fn from_handle(runtime: Runtime, handle: u64) -> Self {
        Self { runtime, handle }
    }

    pub fn runtime(self) -> Runtime {
        self.runtime
    }

    pub fn handle(self) -> u64 {
        self.handle
    }

    /// It is 0 if the agent does not have the attribute.
    pub fn number(self, attribute: AgentNumber) -> u32 {
        // SAFETY: the module's terms, and the attribute yields four bytes.
        query::value(|out| unsafe {
            hsa_agent_get_info::real()(self.handle, attribute as u32, out)
        })
    }

    pub fn is_gpu(self) -> bool {
        self.number(AgentNumber::Device) == DEVICE_GPU
    }

    pub fn product_name(self) -> String {
        // SAFETY: the module's terms, and the attribute yields that many bytes.
        let ask = |out| unsafe { hsa_agent_get_info::real()(self.handle, PRODUCT_NAME, out) };
        query::text(PRODUCT_NAME_LEN, ask)
    }

    /// Such as `amdgcn-amd-amdhsa--gfx90a:xnack-`.
    pub fn isa_name(self) -> String {
        // SAFETY: the module's terms, and each attribute yields the type that it is read as.
        unsafe {
            let isa: u64 = query::value(|out| hsa_agent_get_info::real()(self.handle, ISA, out));
            let ask = hsa_isa_get_info_alt::real();
            let len: u32 = query::value(|out| ask(isa, ISA_NAME_LENGTH, out));
            query::text(len as usize, |out| ask(isa, ISA_NAME, out))
        }
    }

    /// The handles of its memory pools.
    pub fn pools(self) -> Vec<u64> {
        // SAFETY: the module's terms, and the callback takes a handle and its data.
        query::handles(|callback, data| unsafe {
            hsa_amd_agent_iterate_memory_pools::real()(self.handle, callback, data)
        })
    }

    /// The nanoseconds on `CLOCK_BOOTTIME` at a tick of this GPU's clock.
    pub fn time_of_tick(self, tick: u64) -> Option<u64> {
        let mut time = 0u64;
        // SAFETY: the module's terms, and `time` is a valid place for the result.
        let status = unsafe {
            let convert = hsa_amd_profiling_convert_tick_to_system_domain::real();
            convert(self.handle, tick, &raw mut time as u64)
        };
        // ROCm 5.2 overflows into the top bit for a tick from before HSA started.
        (status == SUCCESS && time.cast_signed() > 0).then_some(time)
    }
}
