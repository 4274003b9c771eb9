//! The allocations of a process, as they stand at each moment of a walk.

use std::collections::BTreeMap;

use hsatap_format::entry::Agent;

use crate::api::Function;
use crate::call::Call;

/// The most freed allocations that are remembered.
const FREED_LIMIT: usize = 1 << 18;
/// A function with one of these in its name gives memory that does not count as a GPU's.
const HOST_WORDS: [&str; 3] = ["Host", "Managed", "_lock"];

/// A range of memory that a call made.
#[derive(Clone, Copy)]
pub struct Allocation<'a> {
    /// Its place among the program's own allocations, from 1. The runtime's have 0.
    pub number: u64,
    /// Its first address.
    pub address: u64,
    /// Its size.
    pub size: u64,
    /// The function that made it.
    pub function: &'a Function,
    /// The ID of that call.
    pub call: u64,
    /// When that returned.
    pub time: u64,
    /// The GPU that holds it, if it is known to be in a GPU's memory.
    pub gpu: Option<u32>,
    /// Whether it is in a GPU's memory.
    pub on_device: bool,
    /// When it was freed, and by which call.
    pub freed: Option<(u64, u64)>,
}

impl Allocation<'_> {
    /// The address after its last.
    pub fn end(&self) -> u64 {
        self.address.saturating_add(self.size)
    }

    /// How far an address is from it.
    pub fn distance(&self, address: u64) -> u64 {
        let before = self.address.saturating_sub(address);
        let after = address.saturating_add(1).saturating_sub(self.end());
        before.max(after)
    }
}

/// Allocations that do not overlap, by address.
#[derive(Default)]
struct AddressMap<'a>(BTreeMap<u64, Allocation<'a>>);

impl<'a> AddressMap<'a> {
    /// The last allocation that begins at or before an address.
    #[inline]
    fn before(&self, address: u64) -> Option<&Allocation<'a>> {
        let (_start, allocation) = self.0.range(..=address).next_back()?;
        Some(allocation)
    }

    #[inline]
    fn holding(&self, address: u64) -> Option<&Allocation<'a>> {
        self.before(address).filter(|found| address < found.end())
    }

    /// The allocations on either side of an address.
    fn around(&self, address: u64) -> impl Iterator<Item = &Allocation<'a>> {
        let after = self.0.range(address..).next();
        let after = after.map(|(_start, allocation)| allocation);
        self.before(address).into_iter().chain(after)
    }

    /// Takes out the allocations that overlap a new one, and returns them.
    fn evict(&mut self, new: &Allocation) -> Vec<Allocation<'a>> {
        let overlapping: Vec<Allocation> = self
            .0
            .range(..new.end())
            .rev()
            .map(|(_start, old)| *old)
            .take_while(|old| old.end() > new.address)
            .collect();
        for old in &overlapping {
            self.0.remove(&old.address);
        }
        overlapping
    }

    /// Takes out the allocation that a call frees. One that another thread made at that address
    /// while the call ran is not the one.
    fn take_freed(&mut self, address: u64, call: &Call) -> Option<Allocation<'a>> {
        if self.0.get(&address)?.time > call.start {
            return None;
        }
        self.0.remove(&address)
    }
}

/// The addresses that a call allocated.
struct Extent {
    address: u64,
    size: u64,
}

impl Extent {
    fn of(call: &Call) -> Option<Self> {
        let pitched = call.arg(&["pitchedDevPtr"]);
        if let Some(address) = pitched.get("ptr").as_u64() {
            let pitch = pitched.get("pitch").as_u64()?;
            let height = pitched.get("ysize").as_u64()?;
            let depth = call.arg(&["extent"]).get("depth").as_u64()?;
            let size = height.checked_mul(depth)?.checked_mul(pitch)?;
            return Some(Self { address, size });
        }

        let number = |names: &[&str]| call.arg(names).as_u64();
        let address = number(&["agent_ptr", "ptr", "dev_ptr", "dptr", "va"])?;
        let size = match number(&["size", "sizeBytes"]) {
            Some(size) => size,
            None => number(&["pitch"])?.checked_mul(number(&["height"])?)?,
        };
        Some(Self { address, size })
    }
}

/// The agent whose pool or region an HSA call allocates from.
fn owner_of_pool<'c>(call: &Call<'c>) -> Option<&'c Agent> {
    let pool = call.arg(&["memory_pool", "region", "pool"]).as_u64()?;
    let mut agents = call.process.agents.iter();
    agents.rfind(|agent| agent.pools.contains(&pool))
}

/// A piece of memory that can be mapped at several addresses.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Physical {
    handle: u64,
    offset: u64,
}

impl Physical {
    fn mapped_by(call: &Call) -> Option<Self> {
        Some(Self {
            handle: call.arg(&["handle", "memory_handle"]).as_u64()?,
            offset: call.arg(&["offset", "in_offset"]).as_u64()?,
        })
    }
}

/// What a call has done to the program's own allocations.
pub(crate) enum Change<'a> {
    /// `is_alias` says that another live mapping has the same memory.
    Made {
        allocation: Allocation<'a>,
        physical: Option<Physical>,
        is_alias: bool,
    },
    Released {
        number: u64,
        is_alias: bool,
    },
}

/// HIP carves the program's buffers out of the runtime's, so the two are kept apart.
#[derive(Default)]
pub struct Memory<'a> {
    program: AddressMap<'a>,
    runtime: AddressMap<'a>,
    /// The program's allocations that it has freed, until their addresses are used again.
    freed: AddressMap<'a>,
    /// For each of its live mappings, by address, the memory that virtual memory management put there.
    mappings: BTreeMap<u64, Physical>,
    /// How many mappings each such piece has. It is held once, however many those are.
    mapping_counts: BTreeMap<Physical, u32>,
    /// The GPU that each live handle of virtual memory management was made on.
    gpus_of_handles: BTreeMap<u64, u32>,
    /// How many allocations the program has made.
    pub(crate) count: u64,
    /// What has changed since this was last emptied. It is kept only if it is `Some`.
    pub(crate) changes: Option<Vec<Change<'a>>>,
    /// The bytes of device memory that the program holds.
    pub held: u64,
    /// The most that it has held.
    pub peak: u64,
}

impl<'a> Memory<'a> {
    /// Follows a successful call that allocates.
    pub(crate) fn allocate(&mut self, call: &Call, function: &'a Function) {
        let Some(mut new) = self.allocation_by(call, function) else {
            return;
        };
        self.freed.evict(&new);

        // Locking memory only pins what the program already has.
        let is_programs = call.enters_runtime() && !function.name.contains("_lock");
        if !is_programs {
            self.runtime.evict(&new);
            self.runtime.0.insert(new.address, new);
            return;
        }

        // Another thread's free can return after the allocation that reuses its address.
        for old in self.program.evict(&new) {
            self.release(&old);
        }
        self.count += 1;
        new.number = self.count;
        self.program.0.insert(new.address, new);
        let physical = Physical::mapped_by(call);
        let mut is_alias = false;
        if let Some(physical) = physical {
            self.mappings.insert(new.address, physical);
            let count = self.mapping_counts.entry(physical).or_default();
            is_alias = *count > 0;
            *count += 1;
        }
        self.note(Change::Made {
            allocation: new,
            physical,
            is_alias,
        });
        if new.on_device && !is_alias {
            self.held = self.held.saturating_add(new.size);
            self.peak = self.peak.max(self.held);
        }
    }

    fn allocation_by(&self, call: &Call, function: &'a Function) -> Option<Allocation<'a>> {
        let Extent { address, size } = Extent::of(call)?;
        if address == 0 || size == 0 {
            return None;
        }

        let owner = owner_of_pool(call);
        let gpu = match owner {
            Some(agent) if agent.is_gpu => Some(agent.index),
            // HIP's calls name no GPU, but the HSA allocation that holds the buffer did.
            _ if call.enters_runtime() && function.api == "hip" => {
                self.runtime.holding(address).and_then(|outer| outer.gpu)
            }
            _ if function.name == "hsa_amd_vmem_map" => {
                let physical = Physical::mapped_by(call)?;
                self.gpus_of_handles.get(&physical.handle).copied()
            }
            _ => None,
        };
        let is_on_host = HOST_WORDS.iter().any(|word| function.name.contains(word))
            || owner.is_some_and(|agent| !agent.is_gpu);

        Some(Allocation {
            number: 0,
            address,
            size,
            function,
            call: call.id,
            time: call.end.unwrap_or(call.start),
            gpu,
            on_device: !is_on_host,
            freed: None,
        })
    }

    fn note(&mut self, change: Change<'a>) {
        if let Some(changes) = &mut self.changes {
            changes.push(change);
        }
    }

    fn release(&mut self, old: &Allocation) {
        let mut is_alias = false;
        if let Some(physical) = self.mappings.remove(&old.address)
            && let Some(count @ 2..) = self.mapping_counts.remove(&physical)
        {
            self.mapping_counts.insert(physical, count - 1);
            is_alias = true;
        }
        let number = old.number;
        self.note(Change::Released { number, is_alias });
        if old.on_device && !is_alias {
            self.held = self.held.saturating_sub(old.size);
        }
    }

    /// Follows a successful call that makes or releases a handle of virtual memory management.
    pub(crate) fn follow_handle(&mut self, call: &Call) {
        let Some(handle) = call.arg(&["memory_handle"]).as_u64() else {
            return;
        };
        match owner_of_pool(call).filter(|agent| agent.is_gpu) {
            Some(gpu) => self.gpus_of_handles.insert(handle, gpu.index),
            None => self.gpus_of_handles.remove(&handle),
        };
    }

    /// Follows a successful call that frees.
    pub(crate) fn free(&mut self, call: &Call) {
        let Some(address) = call.arg(&["ptr", "dev_ptr", "host_ptr", "va"]).as_u64() else {
            return;
        };

        let is_programs = call.enters_runtime() && !call.function.name.contains("_unlock");
        if !is_programs {
            self.runtime.take_freed(address, call);
        } else if let Some(mut old) = self.program.take_freed(address, call) {
            self.release(&old);
            if self.freed.0.len() >= FREED_LIMIT {
                self.freed.0.pop_last();
            }
            old.freed = Some((call.start, call.id));
            self.freed.0.insert(address, old);
        }
    }

    /// Follows `hipDeviceReset`, which frees the buffers of one GPU. With several it is not known
    /// which, so all are forgotten.
    pub(crate) fn reset(&mut self) {
        for old in std::mem::take(&mut self.program.0).into_values() {
            self.release(&old);
        }
    }

    /// The program's allocation at an address, live or freed.
    #[inline]
    pub fn own(&self, address: u64) -> Option<&Allocation<'a>> {
        let live = self.program.holding(address);
        live.or_else(|| self.freed.holding(address))
    }

    /// Any live allocation at an address.
    pub fn live(&self, address: u64) -> Option<&Allocation<'a>> {
        let own = self.program.holding(address);
        own.or_else(|| self.runtime.holding(address))
    }

    /// Whether anything has been freed.
    pub fn has_freed(&self) -> bool {
        !self.freed.0.is_empty()
    }

    /// The allocation nearest an address. The program's own come first.
    pub fn nearest(&self, address: u64) -> Option<Allocation<'a>> {
        let distance = |allocation: &&Allocation| allocation.distance(address);
        let live = self.program.around(address);
        let own = live.chain(self.freed.around(address)).min_by_key(distance);
        let runtimes = self.runtime.around(address).min_by_key(distance);
        own.or(runtimes).copied()
    }

    /// The program's allocations that have not been freed.
    pub fn unfreed(&self) -> impl Iterator<Item = &Allocation<'a>> {
        self.program.0.values()
    }
}
