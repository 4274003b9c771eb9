//! Finds an instruction's line in a code object's `co_linetable`.
//!
//! Instructions are counted in code units of two bytes. One that has no line of its own gets the
//! line of those before it.

/// In 3.10, a table is pairs of bytes: the bytes of code in a stretch, and its change of line.
pub fn line_in_3_10(table: &[u8], first_line: u32, instruction: u64) -> u32 {
    const NO_LINE: i8 = -128;
    let mut line = first_line;
    let mut end = 0;
    for [len, change] in table.as_chunks().0 {
        let change = change.cast_signed();
        if change != NO_LINE {
            line = line.wrapping_add_signed(change.into());
        }
        end += u64::from(*len);
        if end > instruction.saturating_mul(2) {
            break;
        }
    }
    line
}

/// From 3.11, a table has an entry for each stretch of up to eight instructions. Only an entry's
/// first byte has its top bit set. Under that are four bits of kind and three of length.
pub fn line_from_3_11(table: &[u8], first_line: u32, instruction: u64) -> u32 {
    let mut line = first_line;
    let mut end = 0;
    for (place, byte) in table.iter().enumerate() {
        if byte & 0x80 == 0 {
            continue;
        }
        let change = match byte >> 3 & 0xf {
            kind @ 10..=12 => i32::from(kind - 10),
            13 | 14 => signed_varint(&table[place + 1..]),
            _ => 0,
        };
        line = line.wrapping_add_signed(change);
        end += u64::from(byte & 7) + 1;
        if end > instruction {
            break;
        }
    }
    line
}

/// Each byte has six bits, the lowest first, and one that says that more follow. The lowest bit of
/// the whole is the sign.
fn signed_varint(bytes: &[u8]) -> i32 {
    let mut value: u32 = 0;
    for (byte, shift) in bytes.iter().zip((0..u32::BITS).step_by(6)) {
        value |= u32::from(byte & 0x3f) << shift;
        if byte & 0x40 == 0 {
            break;
        }
    }
    let size = (value >> 1).cast_signed();
    if value & 1 == 0 { size } else { -size }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn in_3_10_a_long_jump_takes_empty_stretches_and_lines_can_go_back() {
        let table = [4, 1, 0, 127, 2, 73, 2, 0x80, 2, 0xfe];
        let lines = [0, 1, 2, 3, 4].map(|at| line_in_3_10(&table, 10, at));
        assert_eq!(lines, [11, 11, 211, 211, 209]);
    }

    #[test]
    fn from_3_11_each_kind_of_entry_moves_the_line() {
        let two_on_the_same_line = [0x81, 0x00];
        let one_on_the_next = [0xd8, 4, 9];
        let one_200_lines_on = [0xe8, 0x50, 0x06];
        let one_2_lines_back = [0xf0, 0x05, 0, 1, 1];
        let table = [
            &two_on_the_same_line[..],
            &one_on_the_next,
            &one_200_lines_on,
            &one_2_lines_back,
        ]
        .concat();
        let lines = [0, 1, 2, 3, 4].map(|at| line_from_3_11(&table, 10, at));
        assert_eq!(lines, [10, 10, 11, 211, 209]);
    }
}
