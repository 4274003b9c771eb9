//! Just enough of protobuf's wire format to write millions of small messages with no allocation.

#[derive(Default)]
pub struct Message(pub Vec<u8>);

impl Message {
    #[inline(always)]
    fn varint(&mut self, value: u64) {
        if value < 0x80 {
            self.0.push(value as u8)
        } else {
            self.long_varint(value)
        }
    }

    /// Spreads seven bytes' worth at a time over eight, with no loop.
    fn long_varint(&mut self, value: u64) {
        let x = value & 0xfff_ffff | (value & 0xff_ffff_f000_0000) << 4;
        let x = x & 0x3fff_0000_3fff | (x & 0xfff_c000_0fff_c000) << 2;
        let x = x & 0x7f_007f_007f_007f | (x & 0x3f80_3f80_3f80_3f80) << 1;
        let (len, start) = (value.ilog2() as usize / 7 + 1, self.0.len());
        let continued = 0x8080_8080_8080_8080 >> (8 * 9usize.saturating_sub(len));
        self.0.extend_from_slice(&(x | continued).to_le_bytes());
        if len > 8 {
            self.varint(value >> 56)
        } else {
            self.0.truncate(start + len)
        }
    }

    #[inline(always)]
    pub fn number(&mut self, field: u64, value: u64) {
        self.varint(field << 3);
        self.varint(value);
    }

    #[inline(always)]
    pub fn fixed(&mut self, field: u64, value: u64) {
        self.varint(field << 3 | 1);
        self.0.extend_from_slice(&value.to_le_bytes());
    }

    #[inline(always)]
    pub fn text(&mut self, field: u64, text: &str) {
        self.varint(field << 3 | 2);
        self.varint(text.len() as u64);
        self.0.extend_from_slice(text.as_bytes());
    }

    /// Most messages are short, so one byte is left for the length, and more is made if need be.
    #[inline(always)]
    pub fn nested(&mut self, field: u64, fill: impl FnOnce(&mut Self)) {
        self.varint(field << 3 | 2);
        self.0.push(0);
        let start = self.0.len();
        fill(self);
        let len = self.0.len() - start;
        if len < 0x80 {
            self.0[start - 1] = len as u8
        } else {
            self.widen(start, len)
        }
    }

    fn widen(&mut self, start: usize, len: usize) {
        self.varint(len as u64);
        let width = self.0.len() - start - len;
        let mut length = [0; 10];
        length[..width].copy_from_slice(&self.0[start + len..]);
        self.0.pop();
        self.0.copy_within(start..start + len, start - 1 + width);
        self.0[start - 1..][..width].copy_from_slice(&length[..width]);
    }
}

#[cfg(test)]
mod tests {
    use super::Message;

    #[test]
    fn numbers_of_every_width_read_back() {
        for value in
            (0..64).flat_map(|bit| [1 << bit, (1 << bit) - 1, 0xdead_beef_0123_4567 >> bit])
        {
            let mut message = Message::default();
            message.varint(value);
            let read = message
                .0
                .iter()
                .rev()
                .fold(0, |sum, byte| sum << 7 | u64::from(byte & 0x7f));
            assert_eq!(
                (read, message.0.iter().position(|byte| *byte < 0x80)),
                (value, Some(message.0.len() - 1))
            );
        }
    }
}
