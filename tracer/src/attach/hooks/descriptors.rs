//! The descriptors from which `hsa_amd_queue_create` makes queues, and where they put each ring.
//!
//! Every packet must be read before its doorbell, because only the packet says whether it has a signal.
//! In device memory that read would cross the bus and hold the GPU up. So the runtime is asked for a
//! ring in host memory instead, which is where it puts one by default.

use super::{SUCCESS, on_slow_path};
use crate::api::HookedCall;
use crate::api::functions::hsa_amd_queue_create::Args;
use crate::os::memory;
use crate::{config, emit};

const WORDS: usize = 12;
const VERSION: u16 = 1;
const COMPUTE_ENGINE: u8 = 0;
const RING_IN_DEVICE_MEMORY: u16 = 1;

/// An `hsa_amd_queue_create_desc_t`. Its first word has the version, the flags and the engine.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
struct Descriptor([u64; WORDS]);

impl Descriptor {
    const FLAGS_SHIFT: u32 = 16;
    const ENGINE_SHIFT: u32 = 32;
    const QUEUE_WORD: usize = 4;

    /// It is empty if they cannot be read.
    fn read_all(args: &Args) -> Vec<Self> {
        let len = args.num_descs as usize * size_of::<Self>();
        let bytes = memory::copy(args.descs, len).unwrap_or_default();
        let (words, _) = bytes.as_chunks::<8>();
        let (descriptors, _) = words.as_chunks::<WORDS>();
        let parse = |words: &[[u8; 8]; WORDS]| Self(words.map(u64::from_le_bytes));
        descriptors.iter().map(parse).collect()
    }

    fn version(&self) -> u16 {
        self.0[0] as u16
    }

    fn flags(&self) -> u16 {
        (self.0[0] >> Self::FLAGS_SHIFT) as u16
    }

    fn engine(&self) -> u8 {
        (self.0[0] >> Self::ENGINE_SHIFT) as u8
    }

    fn queue(&self) -> u64 {
        self.0[Self::QUEUE_WORD]
    }

    /// One with any other flag is left as it is, because that flag may depend on the ring's place.
    fn with_ring_on_host(mut self) -> Self {
        if self.version() == VERSION
            && self.engine() == COMPUTE_ENGINE
            && self.flags() == RING_IN_DEVICE_MEMORY
        {
            self.0[0] &= !(u64::from(RING_IN_DEVICE_MEMORY) << Self::FLAGS_SHIFT);
        }
        self
    }

    /// Why kernels on its queue cannot be followed, if they cannot.
    fn obstacle(&self) -> Option<String> {
        if self.version() != VERSION {
            Some(format!(
                "kernels on a new queue are not traced: its descriptor has version {}, and {VERSION} \
                 is the newest known",
                self.version()
            ))
        } else if self.engine() != COMPUTE_ENGINE {
            Some(format!(
                "work on queue {:#x} is not traced: the program drives a DMA or other engine itself",
                self.queue()
            ))
        } else {
            None
        }
    }
}

/// Passes the call on, and gives `adopt` the handle of each compute queue that the runtime made.
pub fn create_queues(call: HookedCall<Args>, adopt: impl Fn(u64)) -> u32 {
    let args = *call;
    let asked = on_slow_path(|| Descriptor::read_all(&args)).unwrap_or_default();
    let status = match on_slow_path(|| with_rings_on_host(&asked)).flatten() {
        Some(changed) => forward_instead(call, changed),
        None => call.forward(),
    };

    on_slow_path(|| {
        for (old, new) in asked.iter().zip(Descriptor::read_all(&args)) {
            // After a partial failure, the queues that were made are still the program's.
            let is_made = status == SUCCESS || (new.queue() != old.queue() && new.queue() != 0);
            if !is_made {
                continue;
            }
            if let Some(obstacle) = new.obstacle() {
                emit::notice(obstacle);
                continue;
            }
            if old.with_ring_on_host() != *old && !config::keeps_device_rings() {
                emit::device_ring(true);
            }
            adopt(new.queue());
        }
    });
    status
}

/// The descriptors to give the runtime, unless the program's will do.
fn with_rings_on_host(asked: &[Descriptor]) -> Option<Replacement> {
    let moved = asked.iter().copied().map(Descriptor::with_ring_on_host);
    let given = Vec::from_iter(moved);
    let is_needed = given != asked && !config::keeps_device_rings();
    is_needed.then(|| Replacement {
        answered: given.clone(),
        given,
    })
}

/// Our copy of a call's descriptors, before and after the runtime has written to it.
struct Replacement {
    given: Vec<Descriptor>,
    answered: Vec<Descriptor>,
}

/// The program's own descriptors get just the words that the runtime changes, so they keep their flags.
fn forward_instead(call: HookedCall<Args>, mut ours: Replacement) -> u32 {
    let theirs = call.descs as *mut u64;
    let address = ours.answered.as_mut_ptr() as u64;
    // SAFETY: these are as many descriptors as the program's, and differ only in a flag that is optional.
    let status = unsafe { call.forward_changed(|args| args.descs = address) };

    let before = ours.given.iter().flat_map(|descriptor| descriptor.0);
    let after = ours.answered.iter().flat_map(|descriptor| descriptor.0);
    for (place, (old, new)) in before.zip(after).enumerate() {
        if new != old {
            // SAFETY: the runtime would have written this word of the program's descriptors.
            unsafe { theirs.add(place).write_unaligned(new) };
        }
    }
    status
}

#[cfg(test)]
mod tests {
    use super::*;

    fn descriptor(version: u64, flags: u64, engine: u64) -> Descriptor {
        let mut words = [u64::MAX; WORDS];
        words[0] = version | flags << 16 | engine << 32;
        Descriptor(words)
    }

    #[test]
    fn only_a_compute_queue_with_no_other_flag_has_its_ring_moved() {
        assert!(descriptor(1, 1, 0).with_ring_on_host() == descriptor(1, 0, 0));
        for kept in [
            descriptor(2, 1, 0),
            descriptor(1, 3, 0),
            descriptor(1, 1, 1),
        ] {
            assert!(kept.with_ring_on_host() == kept);
        }
    }
}
