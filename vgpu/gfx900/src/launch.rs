//! Sets waves up as the hardware does, and runs a grid of them.

use crate::program::Program;
use crate::wave::{EXEC, LANES, Pause, Shared, Wave};
use crate::{Memory, Stop};

const LDS_GRANULE: usize = 512;
const LDS_LIMIT: usize = 64 << 10;
const SCRATCH_GRANULE: usize = 16;
/// A buffer resource with the base 0, no bounds, and the bit for swizzling, which marks scratch.
const SCRATCH_BUFFER: [u32; 4] = [0, 1 << 31, u32::MAX, 0];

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

/// The parts of a kernel's descriptor that say how its waves start.
struct Descriptor {
    entry: u64,
    /// `COMPUTE_PGM_RSRC2`: the count of user registers, and the system registers that follow them.
    resources: u32,
    /// `KERNEL_CODE_PROPERTIES`: which user registers there are.
    properties: u32,
}

impl Descriptor {
    fn read(memory: &mut dyn Memory, address: u64) -> Result<Self, Stop> {
        let mut bytes = [[0; 4]; 16];
        let outcome = memory.read(address, bytes.as_flattened_mut());
        outcome.ok_or(Stop::Fault(address))?;
        let words = bytes.map(u32::from_le_bytes);
        let entry_offset = u64::from(words[4]) | u64::from(words[5]) << 32;
        Ok(Self {
            entry: address.wrapping_add(entry_offset),
            resources: words[13],
            properties: words[14],
        })
    }
}

fn words_of(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

impl Launch {
    /// The scalar registers that are the same in all waves.
    fn user_registers(&self, descriptor: &Descriptor) -> Vec<u32> {
        // Each is asked for by a bit of the properties, in this order.
        let offered: [&[u32]; 7] = [
            &SCRATCH_BUFFER,
            &words_of(self.packet),
            &words_of(self.queue),
            &words_of(self.kernarg),
            &words_of(self.index),
            &[0, self.scratch],
            &[self.scratch],
        ];
        let mut registers = Vec::new();
        for (bit, words) in offered.into_iter().enumerate() {
            if descriptor.properties >> bit & 1 == 1 {
                registers.extend(words);
            }
        }
        registers.resize(descriptor.resources as usize >> 1 & 31, 0);
        registers
    }

    /// All the scalar registers that a wave of a workgroup starts with.
    fn registers(&self, descriptor: &Descriptor, group: [u32; 3], group_info: u32) -> Vec<u32> {
        // Each is asked for by this bit of the resources. The last is the wave's offset in scratch.
        let system = [
            (7, group[0]),
            (8, group[1]),
            (9, group[2]),
            (10, group_info),
            (0, 0),
        ];
        let mut registers = self.user_registers(descriptor);
        for (bit, word) in system {
            if descriptor.resources >> bit & 1 == 1 {
                registers.push(word);
            }
        }
        registers
    }

    /// Readies the waves of one workgroup, and says how many it has. At the grid's edge it is smaller.
    fn start(&self, waves: &mut Vec<Wave>, descriptor: &Descriptor, group: [u32; 3]) -> usize {
        let [width, height, depth] = std::array::from_fn(|axis| {
            let left = self.grid[axis] - group[axis] * self.workgroup[axis];
            self.workgroup[axis].min(left) as usize
        });
        let items = width * height * depth;
        let count = items.div_ceil(LANES);
        while waves.len() < count {
            let scratch_len = (self.scratch as usize).next_multiple_of(SCRATCH_GRANULE);
            waves.push(Wave::new(scratch_len));
        }

        for (number, wave) in waves[..count].iter_mut().enumerate() {
            let group_info = u32::from(number == 0) << 31 | count as u32;
            let registers = self.registers(descriptor, group, group_info);
            wave.scalars[..registers.len()].copy_from_slice(&registers);
            wave.pc = descriptor.entry;
            wave.indexed = false;

            let first_item = number * LANES;
            let active_lanes = (items - first_item).min(LANES);
            wave.set(EXEC, u64::MAX >> (LANES - active_lanes), true);
            for lane in 0..LANES {
                let item = first_item + lane;
                wave.vectors[0][lane] = (item % width) as u32;
                wave.vectors[1][lane] = (item / width % height) as u32;
                wave.vectors[2][lane] = (item / width / height) as u32;
            }
        }
        count
    }

    fn groups_along(&self, axis: usize) -> u32 {
        match self.workgroup[axis] {
            0 => 0,
            size => self.grid[axis].div_ceil(size),
        }
    }
}

/// Runs a kernel to its end.
pub fn run(launch: &Launch, memory: &mut dyn Memory) -> Result<(), Stop> {
    let descriptor = Descriptor::read(memory, launch.descriptor)?;
    let mut program = Program::new(descriptor.entry);
    let lds_len = (launch.lds as usize).min(LDS_LIMIT);
    let mut shared = Shared {
        memory,
        lds: vec![0; lds_len.next_multiple_of(LDS_GRANULE)],
    };

    let mut waves = Vec::new();
    for z in 0..launch.groups_along(2) {
        for y in 0..launch.groups_along(1) {
            for x in 0..launch.groups_along(0) {
                let count = launch.start(&mut waves, &descriptor, [x, y, z]);
                run_workgroup(&mut program, &mut waves[..count], &mut shared)?;
            }
        }
    }
    Ok(())
}

fn run_workgroup(
    program: &mut Program,
    waves: &mut [Wave],
    shared: &mut Shared,
) -> Result<(), Stop> {
    let mut runnable = Vec::from_iter(waves);
    let mut at_barrier = Vec::new();
    while !runnable.is_empty() {
        for wave in std::mem::take(&mut runnable) {
            match program.run(wave, shared)? {
                Pause::Yield => runnable.push(wave),
                Pause::Barrier => at_barrier.push(wave),
                Pause::End => {}
                Pause::Fault(address) => return Err(Stop::Fault(address)),
                Pause::Trap => return Err(Stop::Trap),
            }
        }
        if runnable.is_empty() {
            runnable.append(&mut at_barrier);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const ENTRY: usize = 64;
    const RESULTS: usize = 256;

    const V0_TIMES_4_TO_V1: u32 = 0x2402_0082;
    /// Stores `v0` at the address in `s[0:1]` plus `v1`.
    const STORE_V0: [u32; 2] = [0xdc70_8000, 0x0000_0001];
    const END: u32 = 0xbf81_0000;

    /// Memory that starts at the address 0.
    struct Bytes(Vec<u8>);

    impl Memory for Bytes {
        fn read(&mut self, address: u64, bytes: &mut [u8]) -> Option<()> {
            bytes.copy_from_slice(self.0.get(address as usize..)?.get(..bytes.len())?);
            Some(())
        }

        fn write(&mut self, address: u64, bytes: &[u8]) -> Option<()> {
            let place = self.0.get_mut(address as usize..)?.get_mut(..bytes.len())?;
            place.copy_from_slice(bytes);
            Some(())
        }

        fn update(&mut self, _: u64, _: usize, _: &dyn Fn(u64) -> u64) -> Option<u64> {
            None
        }
    }

    /// Runs one workgroup whose `s[0:1]` points at room for 100 words, and returns those.
    fn run_code(code: &[u32], items: u32) -> Result<Vec<u32>, Stop> {
        let mut words = vec![0; RESULTS / 4 + 100];
        // The descriptor asks for two user registers, which hold the address of the arguments.
        words[4] = ENTRY as u32;
        words[13] = 2 << 1;
        words[14] = 1 << 3;
        words[ENTRY / 4..][..code.len()].copy_from_slice(code);
        let mut memory = Bytes(words.into_iter().flat_map(u32::to_le_bytes).collect());

        let launch = Launch {
            descriptor: 0,
            kernarg: RESULTS as u64,
            packet: 0,
            queue: 0,
            index: 0,
            grid: [items, 1, 1],
            workgroup: [128, 1, 1],
            lds: 0,
            scratch: 0,
        };
        run(&launch, &mut memory)?;
        let (results, _) = memory.0[RESULTS..].as_chunks();
        Ok(results.iter().copied().map(u32::from_le_bytes).collect())
    }

    #[test]
    fn only_the_work_items_of_the_grid_run_and_a_stray_store_is_a_fault() {
        let code = [V0_TIMES_4_TO_V1, STORE_V0[0], STORE_V0[1], END];
        let mut expected = Vec::from_iter(0..70);
        expected.resize(100, 0);
        assert_eq!(run_code(&code, 70), Ok(expected));
        assert_eq!(run_code(&code, 101), Err(Stop::Fault(RESULTS as u64 + 400)));
    }

    #[test]
    fn an_unknown_instruction_is_reported_with_its_place() {
        let expected = Stop::Unknown {
            offset: 4,
            words: [u32::MAX, END],
        };
        assert_eq!(
            run_code(&[V0_TIMES_4_TO_V1, u32::MAX, END], 1),
            Err(expected)
        );
    }
}
