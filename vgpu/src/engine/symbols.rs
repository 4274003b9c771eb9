//! Finds a kernel's name in the code object that the runtime has loaded into GPU memory.
//!
//! No call of the runtime is used, so the name in the log is independent of a tracer's.

use bytemuck::Pod;

use crate::raw::Memory;

/// What is shown for a kernel that is in no code object, as the runtime's own are.
pub const NO_NAME: &str = "?";

const PAGE_BYTES: u64 = 4096;
const ELF_MAGIC: [u8; 4] = *b"\x7fELF";

// The offsets of the fields that are read, and the sizes of their structs, in 64-bit ELF.
const E_PHOFF: u64 = 32;
const E_PHNUM: u64 = 56;
const PROGRAM_HEADER_BYTES: u64 = 56;
const P_VADDR: u64 = 16;
const DYNAMIC_ENTRY_BYTES: u64 = 16;
const SYMBOL_BYTES: u64 = 24;
const ST_VALUE: u64 = 8;

const PT_DYNAMIC: u32 = 2;
const DT_NULL: u64 = 0;
const DT_HASH: u64 = 4;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;

/// The name of the symbol of a kernel's descriptor, which ends in `.kd`.
pub fn kernel_name(memory: &Memory, descriptor: u64) -> Option<String> {
    let object = LoadedObject::around(memory, descriptor)?;
    object.symbol_name(descriptor - object.base)
}

/// An ELF image in GPU memory. Offsets are from its first byte.
struct LoadedObject<'a> {
    memory: &'a Memory,
    base: u64,
}

impl<'a> LoadedObject<'a> {
    /// Looks back from an address, within its buffer, for a page that starts as ELF does.
    fn around(memory: &'a Memory, address: u64) -> Option<Self> {
        let buffer_start = memory.start_of_buffer(address)?;
        let pages = buffer_start.div_ceil(PAGE_BYTES)..=address / PAGE_BYTES;
        let mut candidates = pages.rev().map(|page| Self {
            memory,
            base: page * PAGE_BYTES,
        });
        candidates.find(|object| object.read(0) == Some(ELF_MAGIC))
    }

    fn read<T: Pod>(&self, offset: u64) -> Option<T> {
        let address = self.base.checked_add(offset)?;
        Some(self.memory.reach(address, size_of::<T>() as u64)?.read(0))
    }

    fn dynamic_section(&self) -> Option<u64> {
        let headers: u64 = self.read(E_PHOFF)?;
        for index in 0..self.read::<u16>(E_PHNUM)? {
            let header = headers.checked_add(u64::from(index) * PROGRAM_HEADER_BYTES)?;
            if self.read::<u32>(header)? == PT_DYNAMIC {
                return self.read(header + P_VADDR);
            }
        }
        None
    }

    /// The offset of the table that the dynamic section names with this tag.
    fn table(&self, wanted_tag: u64) -> Option<u64> {
        let mut entry = self.dynamic_section()?;
        loop {
            let [tag, value] = self.read::<[u64; 2]>(entry)?;
            if tag == wanted_tag {
                return Some(value);
            }
            if tag == DT_NULL {
                return None;
            }
            entry += DYNAMIC_ENTRY_BYTES;
        }
    }

    fn symbol_name(&self, value: u64) -> Option<String> {
        let symbols = self.table(DT_SYMTAB)?;
        // Only the hash table says how many symbols there are.
        let [_buckets, symbol_count] = self.read::<[u32; 2]>(self.table(DT_HASH)?)?;

        for index in 0..u64::from(symbol_count) {
            let symbol = symbols.checked_add(index * SYMBOL_BYTES)?;
            if self.read::<u64>(symbol.checked_add(ST_VALUE)?)? == value {
                let name_offset: u32 = self.read(symbol)?;
                return self.text(self.table(DT_STRTAB)?.checked_add(name_offset.into())?);
            }
        }
        None
    }

    fn text(&self, start: u64) -> Option<String> {
        let bytes = (start..u64::MAX).map_while(|offset| self.read::<u8>(offset));
        String::from_utf8(bytes.take_while(|byte| *byte != 0).collect()).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BASE: u64 = 0x1_1000;
    const DESCRIPTOR: u64 = 0x1800;

    /// A buffer whose second page starts an image with one symbol.
    fn memory_with_image() -> Memory {
        let mut memory = Memory::default();
        memory.add_zeroes(BASE - PAGE_BYTES, 4 * PAGE_BYTES);
        let image = memory.reach(BASE, PAGE_BYTES).unwrap();

        image.write(0, ELF_MAGIC);
        image.write(E_PHOFF as usize, 0x100u64);
        image.write(E_PHNUM as usize, 1u16);
        image.write(0x100, [u64::from(PT_DYNAMIC), 0, 0x200]);
        image.write(0x200, [DT_HASH, 0x300, DT_SYMTAB, 0x400, DT_STRTAB, 0x500]);
        image.write(0x300, [1u32, 2]);
        image.write(0x400 + SYMBOL_BYTES as usize, [1, DESCRIPTOR]);
        image.write(0x501, *b"scale.kd");
        memory
    }

    #[test]
    fn only_the_address_of_a_symbol_has_a_name() {
        let memory = memory_with_image();
        let name = |address| kernel_name(&memory, address);

        assert_eq!(name(BASE + DESCRIPTOR).as_deref(), Some("scale.kd"));
        assert_eq!(name(BASE + DESCRIPTOR + 64), None);
        assert_eq!(name(BASE - 64), None);
        assert_eq!(name(64), None);
    }
}
