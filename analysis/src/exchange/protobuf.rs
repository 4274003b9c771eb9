//! Just enough of protobuf's wire format to write millions of small messages with no allocation.

/// What follows a field's tag.
const WIRE_VARINT: u64 = 0;
const WIRE_FIXED_64: u64 = 1;
const WIRE_LENGTH_PREFIXED: u64 = 2;
const WIRE_TYPE_BITS: u32 = 3;

/// A varint has seven bits of its number in each byte. This bit says that another byte follows.
const CONTINUES: u8 = 0x80;
const LONGEST_VARINT: usize = 10;

/// The encoded fields of a message, to which more can be added.
#[derive(Default)]
pub struct Message {
    pub bytes: Vec<u8>,
}

impl Message {
    /// Adds a field of an integer, `bool` or enum type.
    #[inline(always)]
    pub fn number(&mut self, field: u64, value: u64) {
        self.tag(field, WIRE_VARINT);
        self.varint(value);
    }

    /// Adds a `fixed64` field, or with its bits a `double`.
    #[inline(always)]
    pub fn fixed(&mut self, field: u64, value: u64) {
        self.tag(field, WIRE_FIXED_64);
        self.bytes.extend_from_slice(&value.to_le_bytes());
    }

    /// Adds a `string` field.
    #[inline(always)]
    pub fn text(&mut self, field: u64, text: &str) {
        self.data(field, text.as_bytes());
    }

    /// Adds a `bytes` field.
    #[inline(always)]
    pub fn data(&mut self, field: u64, data: &[u8]) {
        self.tag(field, WIRE_LENGTH_PREFIXED);
        self.varint(data.len() as u64);
        self.bytes.extend_from_slice(data);
    }

    /// Adds a field that is a message itself. `fill` adds that message's fields.
    #[inline(always)]
    pub fn nested(&mut self, field: u64, fill: impl FnOnce(&mut Self)) {
        self.tag(field, WIRE_LENGTH_PREFIXED);
        // The length comes first, and is not known yet. One byte is enough for most messages.
        let length_at = self.bytes.len();
        self.bytes.push(0);

        fill(self);

        let len = self.bytes.len() - length_at - 1;
        if len < usize::from(CONTINUES) {
            self.bytes[length_at] = len as u8;
        } else {
            self.insert_long_length(length_at, len);
        }
    }

    /// Puts a length of several bytes in the place of the one that was left for it.
    fn insert_long_length(&mut self, length_at: usize, len: usize) {
        // The length is encoded at the end, which also makes the room that the body moves into.
        let body = length_at + 1..self.bytes.len();
        self.varint(len as u64);
        let width = self.bytes.len() - body.end;
        let mut length = [0; LONGEST_VARINT];
        length[..width].copy_from_slice(&self.bytes[body.end..]);
        self.bytes.pop();

        self.bytes.copy_within(body, length_at + width);
        self.bytes[length_at..][..width].copy_from_slice(&length[..width]);
    }

    #[inline(always)]
    fn tag(&mut self, field: u64, wire_type: u64) {
        self.varint(field << WIRE_TYPE_BITS | wire_type);
    }

    #[inline(always)]
    fn varint(&mut self, value: u64) {
        if value < u64::from(CONTINUES) {
            self.bytes.push(value as u8);
        } else {
            self.long_varint(value);
        }
    }

    /// Writes up to eight bytes at once. Every packet has a timestamp of seven or eight bytes, so
    /// a loop over bytes would be a large part of the export's time.
    fn long_varint(&mut self, value: u64) {
        let len = value.ilog2() as usize / 7 + 1;
        let start = self.bytes.len();

        // Every byte but the last gets the mark.
        let all_marks = u64::from_le_bytes([CONTINUES; 8]);
        let unmarked_bytes = 9usize.saturating_sub(len);
        let marks = all_marks >> (8 * unmarked_bytes);
        let first_eight = spread_over_bytes(value) | marks;
        self.bytes.extend_from_slice(&first_eight.to_le_bytes());

        if len > 8 {
            self.varint(value >> (8 * 7));
        } else {
            self.bytes.truncate(start + len);
        }
    }
}

/// Spreads the low 56 bits of a number so that each byte has seven of them.
#[inline(always)]
fn spread_over_bytes(value: u64) -> u64 {
    // Each step splits every group of bits in two, and moves the upper half up.
    let by_28 = (value & 0x0000_0000_0fff_ffff) | (value & 0x00ff_ffff_f000_0000) << 4;
    let by_14 = (by_28 & 0x0000_3fff_0000_3fff) | (by_28 & 0x0fff_c000_0fff_c000) << 2;
    (by_14 & 0x007f_007f_007f_007f) | (by_14 & 0x3f80_3f80_3f80_3f80) << 1
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A varint, made a byte at a time.
    fn plain_varint(mut value: u64) -> Vec<u8> {
        let mut bytes = Vec::new();
        while value >= 0x80 {
            bytes.push(value as u8 | 0x80);
            value >>= 7;
        }
        bytes.push(value as u8);
        bytes
    }

    #[test]
    fn numbers_of_every_width_are_encoded() {
        for bit in 0..64 {
            for value in [1 << bit, (1 << bit) - 1, 0xdead_beef_0123_4567 >> bit] {
                let mut message = Message::default();
                message.varint(value);
                assert_eq!(message.bytes, plain_varint(value), "{value:#x}");
            }
        }
    }

    #[test]
    fn each_kind_of_field_has_its_wire_type() {
        let mut message = Message::default();
        message.number(1, 150);
        message.text(2, "hi");
        message.fixed(3, 1);
        let expected = b"\x08\x96\x01\x12\x02hi\x19\x01\0\0\0\0\0\0\0";
        assert_eq!(message.bytes, expected);
    }

    #[test]
    fn a_nested_message_of_any_length_follows_its_length() {
        for len in [0, 127, 128, 16_383, 16_384] {
            let body: Vec<u8> = (0..len).map(|place| place as u8).collect();
            let mut message = Message::default();
            message.nested(1, |inner| inner.bytes.extend(&body));
            assert_eq!(
                message.bytes,
                [vec![0x0a], plain_varint(len), body].concat()
            );
        }
    }
}
