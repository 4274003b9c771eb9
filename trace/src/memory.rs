//! The allocations of a process, as they stand at each moment of a walk.

use std::collections::BTreeMap;

use crate::api::Function;
use crate::call::Call;
use crate::value::Value;

/// The most freed allocations that are remembered.
const FREED_LIMIT: usize = 1 << 18;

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
        self.address
            .saturating_sub(address)
            .max(address.saturating_add(1).saturating_sub(self.end()))
    }
}

type Ranges<'a> = BTreeMap<u64, Allocation<'a>>;

/// HIP carves the program's buffers out of the runtime's, so the two are kept apart.
#[derive(Default)]
pub struct Memory<'a> {
    program: Ranges<'a>,
    runtime: Ranges<'a>,
    freed: Ranges<'a>,
    count: u64,
    /// The bytes of device memory that the program holds.
    pub held: u64,
    /// The most that it has held.
    pub peak: u64,
}

fn holding<'m, 'a>(ranges: &'m Ranges<'a>, address: u64) -> Option<&'m Allocation<'a>> {
    ranges
        .range(..=address)
        .next_back()
        .map(|found| found.1)
        .filter(|found| address < found.end())
}

/// Takes out what overlaps a new allocation.
fn evict<'a>(ranges: &mut Ranges<'a>, new: &Allocation) -> Vec<Allocation<'a>> {
    let overlapping = ranges.range(..new.end()).rev().map(|found| *found.1);
    let overlapping: Vec<_> = overlapping
        .take_while(|old| old.end() > new.address)
        .collect();
    overlapping
        .iter()
        .for_each(|old| _ = ranges.remove(&old.address));
    overlapping
}

fn extent(call: &Call) -> Option<(u64, u64)> {
    let pitched = call.arg(&["pitchedDevPtr"]);
    let number = |value: &Value| value.as_u64();
    if let Some(address) = number(pitched.get("ptr")) {
        let rows = number(pitched.get("ysize"))?
            .checked_mul(number(call.arg(&["extent"]).get("depth"))?)?;
        return Some((address, rows.checked_mul(number(pitched.get("pitch"))?)?));
    }
    let arg = |names: &[&str]| number(&call.arg(names));
    let size =
        arg(&["size", "sizeBytes"]).or_else(|| arg(&["pitch"])?.checked_mul(arg(&["height"])?))?;
    Some((arg(&["agent_ptr", "ptr", "dev_ptr", "dptr", "va"])?, size))
}

impl<'a> Memory<'a> {
    /// Follows a successful call that allocates.
    pub(crate) fn allocate(&mut self, call: &Call, function: &'a Function) {
        let Some((address, size)) =
            extent(call).filter(|(address, size)| *address != 0 && *size != 0)
        else {
            return;
        };
        let pool = call.arg(&["memory_pool", "region"]).as_u64();
        let owner = pool.and_then(|pool| {
            call.process
                .agents
                .iter()
                .rfind(|agent| agent.pools.contains(&pool))
        });
        let on_host = ["Host", "Managed", "_lock"]
            .iter()
            .any(|word| function.name.contains(word));
        let under = self
            .runtime(address)
            .filter(|_| call.depth == 0 && function.api == "hip");
        let gpu = owner
            .filter(|agent| agent.is_gpu)
            .map(|agent| agent.index)
            .or(under.and_then(|under| under.gpu));
        let on_device = !on_host && owner.is_none_or(|agent| agent.is_gpu);
        let (time, own) = (
            call.end.unwrap_or(call.start),
            call.depth == 0 && !function.name.contains("_lock"),
        );
        self.count += u64::from(own);
        let number = if own { self.count } else { 0 };
        let new = Allocation {
            number,
            address,
            size,
            function,
            call: call.id,
            time,
            gpu,
            on_device,
            freed: None,
        };
        evict(&mut self.freed, &new);
        if !own {
            evict(&mut self.runtime, &new);
            self.runtime.insert(address, new);
            return;
        }
        // Another thread's free can return after the allocation that reuses its address.
        evict(&mut self.program, &new)
            .iter()
            .for_each(|old| self.release(old));
        self.program.insert(address, new);
        self.held = self.held.saturating_add(if on_device { size } else { 0 });
        self.peak = self.peak.max(self.held);
    }

    fn release(&mut self, old: &Allocation) {
        self.held = self
            .held
            .saturating_sub(if old.on_device { old.size } else { 0 });
    }

    /// Follows a successful call that frees.
    pub(crate) fn free(&mut self, call: &Call) {
        let Some(address) = call.arg(&["ptr", "dev_ptr", "host_ptr", "va"]).as_u64() else {
            return;
        };
        let own = call.depth == 0 && !call.function.name.contains("_unlock");
        let ranges = if own {
            &mut self.program
        } else {
            &mut self.runtime
        };
        if ranges
            .get(&address)
            .is_some_and(|old| old.time <= call.start)
            && let Some(old) = ranges.remove(&address).filter(|_| own)
        {
            self.bury(old, call);
        }
    }

    fn bury(&mut self, old: Allocation<'a>, call: &Call) {
        self.release(&old);
        if self.freed.len() >= FREED_LIMIT {
            self.freed.pop_last();
        }
        self.freed.insert(
            old.address,
            Allocation {
                freed: Some((call.start, call.id)),
                ..old
            },
        );
    }

    /// Follows `hipDeviceReset`, which frees the buffers of one GPU. With several it is not known
    /// which, so all are forgotten.
    pub(crate) fn reset(&mut self) {
        self.program.clear();
        self.held = 0;
    }

    fn runtime(&self, address: u64) -> Option<&Allocation<'a>> {
        holding(&self.runtime, address)
    }

    /// The program's allocation at an address, live or freed.
    #[inline]
    pub fn own(&self, address: u64) -> Option<&Allocation<'a>> {
        holding(&self.program, address).or_else(|| holding(&self.freed, address))
    }

    /// Any live allocation at an address.
    pub fn live(&self, address: u64) -> Option<&Allocation<'a>> {
        holding(&self.program, address).or_else(|| self.runtime(address))
    }

    /// Whether anything has been freed.
    pub fn has_freed(&self) -> bool {
        !self.freed.is_empty()
    }

    /// The allocation nearest an address. The program's own come first.
    pub fn nearest(&self, address: u64) -> Option<Allocation<'a>> {
        let around = |ranges: &Ranges<'a>| {
            [
                ranges.range(..=address).next_back(),
                ranges.range(address..).next(),
            ]
            .map(|f| f.map(|f| *f.1))
        };
        let own = [&self.program, &self.freed]
            .into_iter()
            .flat_map(around)
            .flatten()
            .min_by_key(|found| found.distance(address));
        own.or_else(|| {
            around(&self.runtime)
                .into_iter()
                .flatten()
                .min_by_key(|found| found.distance(address))
        })
    }

    /// The program's allocations that have not been freed.
    pub fn unfreed(&self) -> impl Iterator<Item = &Allocation<'a>> {
        self.program.values()
    }
}
