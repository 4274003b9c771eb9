//! The few names that a pulse needs, so that its reader does not have to read them all.

use std::collections::BTreeMap;

use hsatap_format::entry::Entry;
use hsatap_format::note::Note;
use hsatap_format::pulse::{Footprint, Pulse};

#[derive(Default)]
pub struct Directory {
    /// The index of the GPU that has each agent, each memory pool and each queue.
    agents: BTreeMap<u64, u32>,
    pools: BTreeMap<u64, u32>,
    queues: BTreeMap<u32, u32>,
    /// The code object and the name of each kernel that has been launched, and is still loaded.
    kernels: BTreeMap<u32, (u32, Box<str>)>,
    last_fault: u64,
    /// How many code objects, modules and queues have gone.
    pub gone_count: u64,
}

/// Whether [`Directory::add`] may have a use for an entry. It spares the others a lock.
pub fn is_about(entry: &Entry) -> bool {
    !matches!(entry, Entry::Kernel(_) | Entry::Registered(_))
}

impl Directory {
    pub fn add(&mut self, entry: &Entry) {
        match entry {
            Entry::Agent(agent) if agent.is_gpu => {
                self.agents.insert(agent.handle, agent.index);
                for pool in &agent.pools {
                    self.pools.insert(*pool, agent.index);
                }
            }
            Entry::Queue(queue) => {
                if let Some(gpu) = self.agents.get(&queue.agent) {
                    self.queues.insert(queue.id, *gpu);
                }
            }
            Entry::Fault(fault) => self.last_fault = fault.time,
            Entry::Unload(unload) => {
                self.kernels
                    .retain(|_, (object, _)| *object != unload.object);
                self.gone_count += 1;
            }
            Entry::ModuleGone(_) => self.gone_count += 1,
            other => {
                if let Some(Note::QueueGone(gone)) = Note::in_entry(other) {
                    self.queues.remove(&gone.queue);
                    self.gone_count += 1;
                }
            }
        }
    }

    pub fn add_kernel(&mut self, kernel: u32, object: u32, symbol: &str) {
        self.kernels.insert(kernel, (object, symbol.into()));
    }

    /// Fills in what the records do not say. `pools` has the bytes that are taken from each.
    pub fn complete(&self, pulse: &mut Pulse, pools: &BTreeMap<u64, u64>) {
        pulse.last_fault = self.last_fault;
        for backlog in &mut pulse.backlogs {
            backlog.gpu.extend(self.queues.get(&backlog.queue));
            if let Some((_, symbol)) = self.kernels.get(&backlog.kernel) {
                backlog.symbol = symbol.to_string();
            }
        }

        let mut bytes_on_gpus: BTreeMap<u32, u64> = BTreeMap::new();
        for (pool, bytes) in pools {
            if let Some(gpu) = self.pools.get(pool) {
                *bytes_on_gpus.entry(*gpu).or_default() += bytes;
            }
        }
        for (gpu, bytes) in bytes_on_gpus {
            pulse.memory.push(Footprint::new(gpu, bytes));
        }
    }
}
