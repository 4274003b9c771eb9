//! Sets waves up as the hardware does, and runs a grid of them.

use std::collections::HashMap;

use crate::decode::{Instruction, decode};
use crate::wave::{EXEC, LANES, Pause, Shared, Wave};
use crate::{Memory, Stop};

/// How many instructions a wave runs before the others get a turn, in case it spins on one of them.
const TURN: usize = 1 << 16;
/// Instructions this near the entry are found by their place, and the others by a map.
const NEAR: u64 = 1 << 20;
const LDS_GRANULE: usize = 512;

/// One dispatch.
#[derive(Clone, Copy, Debug)]
pub struct Launch {
    /// The address of the kernel's descriptor.
    pub descriptor: u64,
    /// That of its arguments.
    pub kernarg: u64,
    /// That of the packet.
    pub packet: u64,
    /// That of the queue.
    pub queue: u64,
    /// The packet's index in the queue.
    pub index: u64,
    /// Work-items in the grid.
    pub grid: [u32; 3],
    /// Work-items in a workgroup.
    pub workgroup: [u32; 3],
    /// Bytes of LDS for each workgroup.
    pub lds: u32,
    /// Bytes of scratch for each work-item.
    pub scratch: u32,
}

struct Program {
    entry: u64,
    near: Vec<Option<Instruction>>,
    far: HashMap<u64, Option<Instruction>>,
}

impl Program {
    fn words(memory: &mut dyn Memory, pc: u64) -> Result<[u32; 2], Stop> {
        let mut bytes = [[0; 4]; 2];
        memory.read(pc, &mut bytes[0]).ok_or(Stop::Fault(pc))?;
        // The last instruction in memory has no second word.
        memory.read(pc + 4, &mut bytes[1]);
        Ok(bytes.map(u32::from_le_bytes))
    }

    /// Runs a wave for a turn.
    fn run(&mut self, wave: &mut Wave, shared: &mut Shared) -> Result<Pause, Stop> {
        for _ in 0..TURN {
            let (pc, offset) = (wave.pc, wave.pc.wrapping_sub(self.entry));
            let slot = if offset < NEAR {
                self.near
                    .resize_with(self.near.len().max(offset as usize / 4 + 1), || None);
                &mut self.near[offset as usize / 4]
            } else {
                self.far.entry(pc).or_default()
            };
            let instruction = match slot {
                Some(instruction) => instruction,
                None => {
                    let words = Self::words(shared.memory, pc)?;
                    slot.insert(decode(words).ok_or(Stop::Unknown {
                        offset: offset as i64,
                        words,
                    })?)
                }
            };
            wave.pc += instruction.len;
            match (instruction.run)(wave, shared) {
                Ok(()) => {}
                Err(Pause::Fault(address)) => return Err(Stop::Fault(address)),
                Err(Pause::Trap) => return Err(Stop::Trap),
                Err(pause) => return Ok(pause),
            }
        }
        Ok(Pause::Yield)
    }
}

impl Launch {
    /// The scalar registers that the descriptor asks for. Scratch is reached through a swizzled buffer at 0.
    fn scalars(
        &self,
        [resources, properties]: [u32; 2],
        group: [u32; 3],
        waves: usize,
        is_first: bool,
    ) -> Vec<u32> {
        let pair = |value: u64| vec![value as u32, (value >> 32) as u32];
        let user = [
            vec![0, 1 << 31, u32::MAX, 0],
            pair(self.packet),
            pair(self.queue),
            pair(self.kernarg),
            pair(self.index),
            vec![0, self.scratch],
            vec![self.scratch],
        ];
        let mut all: Vec<u32> = user
            .into_iter()
            .enumerate()
            .filter(|(bit, _)| properties >> bit & 1 == 1)
            .flat_map(|(_, words)| words)
            .collect();
        all.resize(resources as usize >> 1 & 31, 0);
        let system = [
            (7, group[0]),
            (8, group[1]),
            (9, group[2]),
            (10, u32::from(is_first) << 31 | waves as u32),
            (0, 0),
        ];
        all.extend(
            system
                .into_iter()
                .filter(|(bit, _)| resources >> bit & 1 == 1)
                .map(|(_, word)| word),
        );
        all
    }

    /// Readies the waves of one workgroup, and says how many it has. At the grid's edge it is smaller.
    fn start(&self, all: &mut Vec<Wave>, entry: u64, settings: [u32; 2], group: [u32; 3]) -> usize {
        let [x, y, z] = [0, 1, 2].map(|axis| {
            self.workgroup[axis].min(self.grid[axis] - group[axis] * self.workgroup[axis]) as usize
        });
        let (items, count) = (x * y * z, (x * y * z).div_ceil(LANES));
        let scratch = || vec![0; (self.scratch as usize).next_multiple_of(16) * LANES];
        all.resize_with(all.len().max(count), || Wave {
            scalars: [0; 128],
            vectors: vec![[0; LANES]; 256],
            scc: false,
            pc: 0,
            indexed: false,
            scratch: scratch(),
        });
        for (number, wave) in all.iter_mut().take(count).enumerate() {
            let scalars = self.scalars(settings, group, count, number == 0);
            wave.scalars[..scalars.len()].copy_from_slice(&scalars);
            wave.set(
                EXEC,
                u64::MAX >> (LANES - (items - number * LANES).min(LANES)),
                true,
            );
            (wave.pc, wave.indexed) = (entry, false);
            for (lane, item) in (number * LANES..).take(LANES).enumerate() {
                [item % x, item / x % y, item / x / y]
                    .into_iter()
                    .enumerate()
                    .for_each(|(axis, place)| wave.vectors[axis][lane] = place as u32);
            }
        }
        count
    }
}

/// Runs a kernel to its end.
pub fn run(launch: &Launch, memory: &mut dyn Memory) -> Result<(), Stop> {
    let mut descriptor = [[0; 4]; 16];
    memory
        .read(launch.descriptor, descriptor.as_flattened_mut())
        .ok_or(Stop::Fault(launch.descriptor))?;
    let words = descriptor.map(u32::from_le_bytes);
    let entry = launch
        .descriptor
        .wrapping_add(u64::from(words[4]) | u64::from(words[5]) << 32);
    let (mut program, mut waves) = (
        Program {
            entry,
            near: Vec::new(),
            far: HashMap::new(),
        },
        Vec::new(),
    );
    let mut shared = Shared {
        memory,
        lds: vec![
            0;
            (launch.lds as usize)
                .min(1 << 16)
                .next_multiple_of(LDS_GRANULE)
        ],
    };
    let [x, y, z] = [0, 1, 2].map(|axis| {
        if launch.workgroup[axis] == 0 {
            0
        } else {
            launch.grid[axis].div_ceil(launch.workgroup[axis])
        }
    });
    for group in (0..z).flat_map(|z| (0..y).flat_map(move |y| (0..x).map(move |x| [x, y, z]))) {
        let mut running =
            Vec::from_iter(0..launch.start(&mut waves, entry, [words[13], words[14]], group));
        let mut waiting = Vec::new();
        while !running.is_empty() {
            for number in std::mem::take(&mut running) {
                match program.run(&mut waves[number], &mut shared)? {
                    Pause::Barrier => waiting.push(number),
                    Pause::Yield => running.push(number),
                    _ => {}
                }
            }
            if running.is_empty() {
                std::mem::swap(&mut running, &mut waiting);
            }
        }
    }
    Ok(())
}
