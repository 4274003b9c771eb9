//! RCCL's kernels, on a target that only times. One moves no data, but ends only when its peers have
//! started theirs, so that ranks really wait for each other, and can hang.
//!
//! Peers meet in the buffers of the connections that RCCL has set up, which both sides have mapped.
//! The offsets are those of RCCL 2.27. A kernel whose arguments do not fit them only takes time.

use std::collections::{BTreeMap, BTreeSet};

use bytemuck::Pod;

use super::Gpu;
use super::packets::Dispatch;
use crate::clock;
use crate::raw::os;

// In the kernel's arguments.
const ARGS_STORAGE: u64 = 24;
const ARGS_WORK_MASK: u64 = 28;
const ARGS_WORK_BUFFER: u64 = 32;
const ARGS_BATCHES: u64 = 48;
const STORED_IN_ARGS: u8 = 0;

// In a batch of work, of which each workgroup has a list.
const BATCH_BYTES: u64 = 16;
const BATCH_OFFSET: u64 = 4;
const BATCH_MEMBERS: u64 = 8;
const TYPE_SEND_OR_RECEIVE: u32 = 0;

// In the work of a send and a receive.
const PAIR_BYTES: u64 = 64;
const PAIR_RANKS: u64 = 32;
const PAIR_CHANNEL_COUNTS: u64 = 58;

// In the communicator, its channels, and a channel's connections to one peer.
const COMM_ABORT_FLAG: u64 = 48;
const COMM_CHANNELS: u64 = 56;
const CHANNEL_BYTES: u64 = 384;
const CHANNEL_RING: u64 = 8;
const CHANNEL_LIMIT: u64 = 128;
const CONNECTION_BYTES: u64 = 168;
const CONNECTIONS_EACH_WAY: u64 = 3;
const FOR_COLLECTIVES: u64 = 0;
const FOR_PAIRS: u64 = 1;

/// How many words of a connection's buffer are used here.
const MAILBOX_WORDS: u64 = 8;
/// The word that counts a sender's collectives. Two slots of three words come before it.
const COLLECTIVE_COUNT: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Side {
    Send = 0,
    Receive = 1,
}

fn read<T: Pod>(gpu: &Gpu, address: u64) -> Option<T> {
    Some(gpu.memory.reach(address, size_of::<T>() as u64)?.read(0))
}

/// The start of a connection's buffer.
#[derive(Clone, Copy)]
struct Mailbox(u64);

impl Mailbox {
    fn load(self, gpu: &Gpu, word: usize) -> u64 {
        let words = gpu.memory.reach(self.0, MAILBOX_WORDS * 8);
        words.map_or(0, |words| words.load(word * 8))
    }

    fn store(self, gpu: &Gpu, word: usize, value: u64) {
        if let Some(words) = gpu.memory.reach(self.0, MAILBOX_WORDS * 8) {
            words.store(word * 8, value);
        }
    }

    fn add(self, gpu: &Gpu, word: usize, amount: u64) -> u64 {
        let sum = self.load(gpu, word) + amount;
        self.store(gpu, word, sum);
        sum
    }
}

struct Communicator {
    rank: u32,
    size: u32,
    abort_flag: u64,
    channels: u64,
}

impl Communicator {
    fn at(gpu: &Gpu, address: u64) -> Option<Self> {
        let [rank, size] = read(gpu, address)?;
        Some(Self {
            rank,
            size,
            abort_flag: read(gpu, address + COMM_ABORT_FLAG)?,
            channels: read(gpu, address + COMM_CHANNELS)?,
        })
    }

    /// The buffer of the first channel that is connected to a peer.
    fn mailbox(&self, gpu: &Gpu, peer: u32, side: Side, purpose: u64) -> Option<Mailbox> {
        let connection = (side as u64 * CONNECTIONS_EACH_WAY + purpose) * CONNECTION_BYTES;
        (0..CHANNEL_LIMIT).find_map(|channel| {
            let peers: u64 = read(gpu, self.channels + channel * CHANNEL_BYTES)?;
            let connections: u64 = read(gpu, peers + u64::from(peer) * 8)?;
            let buffer = read(gpu, connections + connection)?;
            gpu.memory.reach(buffer, MAILBOX_WORDS * 8)?;
            Some(Mailbox(buffer))
        })
    }
}

/// What a kernel has been given to do.
#[derive(Default)]
struct Work {
    /// The number of the function of its first collective, which stands for its kind and type.
    function: Option<u32>,
    /// The addresses of its sends and receives.
    pairs: BTreeSet<u64>,
}

impl Work {
    fn of(gpu: &Gpu, dispatch: &Dispatch) -> Option<Self> {
        let args = dispatch.kernarg;
        let (buffer, mask) = match read(gpu, args + ARGS_STORAGE)? {
            STORED_IN_ARGS => (args, u32::MAX),
            _ => (
                read(gpu, args + ARGS_WORK_BUFFER)?,
                read(gpu, args + ARGS_WORK_MASK)?,
            ),
        };

        let mut work = Self::default();
        for workgroup in 0..dispatch.grid[0].checked_div(dispatch.workgroup[0].into())? {
            let mut batch = args + ARGS_BATCHES + workgroup * BATCH_BYTES;
            loop {
                let flags: u32 = read(gpu, batch)?;
                let offset: u32 = read(gpu, batch + BATCH_OFFSET)?;
                let members: u64 = read(gpu, batch + BATCH_MEMBERS)?;
                if flags >> 15 & 3 == TYPE_SEND_OR_RECEIVE {
                    for member in (0..64).filter(|bit| members >> bit & 1 != 0) {
                        let place = (u64::from(offset) + member * PAIR_BYTES) & u64::from(mask);
                        work.pairs.insert(buffer + place);
                    }
                } else {
                    work.function.get_or_insert(flags >> 17);
                }
                match flags & 0x3fff {
                    0 => break,
                    jump => batch += u64::from(jump) * BATCH_BYTES,
                }
            }
        }
        Some(work)
    }
}

/// A collective, of which each rank tells the next in the ring what it knows.
///
/// A rank can be one collective ahead of the next, so two slots are used in turn. A slot has the
/// progress, the function, and the latest start that is known.
struct Round {
    to_next: Mailbox,
    from_previous: Mailbox,
    number: u64,
    size: u64,
    function: u64,
    /// On the wall clock, which processes share even if their other clocks are set apart.
    latest_start: u64,
}

impl Round {
    fn begin(gpu: &Gpu, comm: &Communicator, function: u32) -> Option<Self> {
        let [previous, next] = read(gpu, comm.channels + CHANNEL_RING)?;
        let to_next = comm.mailbox(gpu, next, Side::Send, FOR_COLLECTIVES)?;
        Some(Self {
            to_next,
            from_previous: comm.mailbox(gpu, previous, Side::Receive, FOR_COLLECTIVES)?,
            number: to_next.add(gpu, COLLECTIVE_COUNT, 1),
            size: comm.size.into(),
            function: function.into(),
            latest_start: os::read_clock(libc::CLOCK_REALTIME),
        })
    }

    /// Whether all ranks have started it. One that runs another function never counts.
    fn advance(&mut self, gpu: &Gpu) -> bool {
        let slot = (self.number % 2 * 3) as usize;
        let progress = self.from_previous.load(gpu, slot);
        let mut started = 1;
        if progress >> 32 == self.number && self.from_previous.load(gpu, slot + 1) == self.function
        {
            started = self.size.min(1 + u64::from(progress as u32));
            self.latest_start = self
                .latest_start
                .max(self.from_previous.load(gpu, slot + 2));
        }
        self.to_next.store(gpu, slot + 2, self.latest_start);
        self.to_next.store(gpu, slot + 1, self.function);
        self.to_next.store(gpu, slot, self.number << 32 | started);
        started == self.size
    }
}

/// The sends to one peer, or the receives from it. Each side counts its own in a word.
struct Exchange {
    mailbox: Mailbox,
    side: Side,
    count: u64,
}

impl Exchange {
    fn begin_all(gpu: &Gpu, comm: &Communicator, pairs: &BTreeSet<u64>) -> Option<Vec<Self>> {
        let mut counts: BTreeMap<(u32, Side), u64> = BTreeMap::new();
        for pair in pairs {
            let peers: [u32; 2] = read(gpu, pair + PAIR_RANKS)?;
            let channel_counts: [u8; 2] = read(gpu, pair + PAIR_CHANNEL_COUNTS)?;
            for side in [Side::Send, Side::Receive] {
                let peer = peers[side as usize];
                if channel_counts[side as usize] != 0 && peer != comm.rank {
                    *counts.entry((peer, side)).or_default() += 1;
                }
            }
        }

        let mut all = Vec::new();
        for ((peer, side), added) in counts {
            let mailbox = comm.mailbox(gpu, peer, side, FOR_PAIRS)?;
            let count = mailbox.add(gpu, side as usize, added);
            all.push(Self {
                mailbox,
                side,
                count,
            });
        }
        Some(all)
    }

    fn is_met(&self, gpu: &Gpu) -> bool {
        self.mailbox.load(gpu, 1 - self.side as usize) >= self.count
    }
}

/// A kernel that has started, and waits for its peers.
pub struct Meeting {
    pub start: u64,
    abort_flag: u64,
    round: Option<Round>,
    exchanges: Vec<Exchange>,
}

impl Meeting {
    pub fn begin(gpu: &Gpu, dispatch: &Dispatch) -> Option<Self> {
        let comm = Communicator::at(gpu, read(gpu, dispatch.kernarg)?)?;
        let work = Work::of(gpu, dispatch)?;
        let function = work.function;
        Some(Self {
            start: clock::now(),
            abort_flag: comm.abort_flag,
            round: function.and_then(|function| Round::begin(gpu, &comm, function)),
            exchanges: Exchange::begin_all(gpu, &comm, &work.pairs)?,
        })
    }

    /// When the last peer came, once all have. An abort of the communicator ends the wait too.
    pub fn poll(&mut self, gpu: &Gpu) -> Option<u64> {
        if read::<u32>(gpu, self.abort_flag).is_some_and(|flag| flag != 0) {
            return Some(clock::now());
        }
        let is_round_over = self.round.as_mut().is_none_or(|round| round.advance(gpu));
        if !is_round_over || !self.exchanges.iter().all(|exchange| exchange.is_met(gpu)) {
            return None;
        }
        let waited_since = match &self.round {
            Some(round) if self.exchanges.is_empty() => {
                os::read_clock(libc::CLOCK_REALTIME).saturating_sub(round.latest_start)
            }
            _ => 0,
        };
        Some(clock::now().saturating_sub(waited_since).max(self.start))
    }
}
