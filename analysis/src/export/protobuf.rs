//! Just enough of protobuf's wire format to write millions of small messages with no allocation.

#[derive(Default)]
pub struct Message(pub Vec<u8>);

impl Message {
    #[inline]
    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }

    #[inline]
    pub fn number(&mut self, field: u64, value: u64) {
        self.varint(field << 3);
        self.varint(value);
    }

    #[inline]
    pub fn fixed(&mut self, field: u64, value: u64) {
        self.varint(field << 3 | 1);
        self.0.extend_from_slice(&value.to_le_bytes());
    }

    #[inline]
    pub fn text(&mut self, field: u64, text: &str) {
        self.varint(field << 3 | 2);
        self.varint(text.len() as u64);
        self.0.extend_from_slice(text.as_bytes());
    }

    /// Most messages are short, so one byte is left for the length, and more is made if need be.
    #[inline]
    pub fn nested(&mut self, field: u64, fill: impl FnOnce(&mut Self)) {
        self.varint(field << 3 | 2);
        self.0.push(0);
        let start = self.0.len();
        fill(self);
        let len = self.0.len() - start;
        if len < 0x80 {
            self.0[start - 1] = len as u8;
            return;
        }
        self.varint(len as u64);
        let width = self.0.len() - start - len;
        self.0[start..].rotate_right(width);
        self.0.remove(start - 1);
    }
}
