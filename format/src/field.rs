//! How the fields of an entry are written: varints, and lengths before text and lists.

use std::sync::Arc;

/// Appends a number, seven bits to a byte from the lowest. Every byte but the last has its top bit set.
#[inline(always)]
pub(crate) fn put_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Takes a number that [`put_varint`] wrote off the front of some bytes.
#[inline(always)]
pub(crate) fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    // One and two bytes are about equally common among times, so they share a path with no branch.
    if let [first, second, ..] = **bytes
        && first & second < 0x80
    {
        let long = first >> 7;
        *bytes = &bytes[1 + usize::from(long)..];
        return Some(u64::from(first & 0x7f) | u64::from(second * long) << 7);
    }
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

/// A type that an entry's field can have.
pub(crate) trait Field: Sized {
    fn put(&self, out: &mut Vec<u8>);
    fn take(bytes: &mut &[u8]) -> Option<Self>;
}

impl Field for u64 {
    fn put(&self, out: &mut Vec<u8>) {
        put_varint(out, *self);
    }
    fn take(bytes: &mut &[u8]) -> Option<Self> {
        take_varint(bytes)
    }
}

impl Field for u32 {
    fn put(&self, out: &mut Vec<u8>) {
        put_varint(out, (*self).into());
    }
    fn take(bytes: &mut &[u8]) -> Option<Self> {
        take_varint(bytes)?.try_into().ok()
    }
}

impl Field for bool {
    fn put(&self, out: &mut Vec<u8>) {
        out.push((*self).into());
    }
    fn take(bytes: &mut &[u8]) -> Option<Self> {
        Some(take_varint(bytes)? != 0)
    }
}

pub(crate) fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put_varint(out, bytes.len() as u64);
    out.extend(bytes);
}

pub(crate) fn take_bytes<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = take_varint(bytes)?.try_into().ok()?;
    bytes.split_off(..len)
}

impl Field for Vec<u8> {
    fn put(&self, out: &mut Vec<u8>) {
        put_bytes(out, self);
    }
    fn take(bytes: &mut &[u8]) -> Option<Self> {
        take_bytes(bytes).map(Vec::from)
    }
}

impl Field for String {
    fn put(&self, out: &mut Vec<u8>) {
        put_bytes(out, self.as_bytes());
    }
    fn take(bytes: &mut &[u8]) -> Option<Self> {
        String::from_utf8(take_bytes(bytes)?.into()).ok()
    }
}

impl Field for Arc<str> {
    fn put(&self, out: &mut Vec<u8>) {
        put_bytes(out, self.as_bytes());
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        Some(str::from_utf8(take_bytes(bytes)?).ok()?.into())
    }
}

/// Defines structs that can be fields. Each has its length first, so that it can get more fields.
macro_rules! parts {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $ty:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct $name { $($(#[$field_doc])* pub $field: $ty,)* }

        impl $name {
            /// Its fields, coded in order.
            pub fn to_bytes(&self) -> Vec<u8> {
                let mut bytes = Vec::with_capacity(128);
                $($crate::field::Field::put(&self.$field, &mut bytes);)*
                bytes
            }

            /// Reads those bytes.
            pub fn parse(mut bytes: &[u8]) -> Option<Self> {
                Some(Self {$(
                    $field: if bytes.is_empty() {
                        <$ty>::default()
                    } else {
                        $crate::field::Field::take(&mut bytes)?
                    },
                )*})
            }
        }

        impl $crate::field::Field for $name {
            fn put(&self, out: &mut Vec<u8>) {
                $crate::field::put_bytes(out, &self.to_bytes());
            }

            fn take(bytes: &mut &[u8]) -> Option<Self> {
                Self::parse($crate::field::take_bytes(bytes)?)
            }
        }
    )*};
}
pub(crate) use parts;

/// The most items in a list.
const LIST_LIMIT: u64 = 1 << 20;

impl<T: Field> Field for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        let items = &self[..self.len().min(LIST_LIMIT as usize)];
        put_varint(out, items.len() as u64);
        for item in items {
            item.put(out);
        }
    }
    fn take(bytes: &mut &[u8]) -> Option<Self> {
        let len = take_varint(bytes).filter(|len| *len <= LIST_LIMIT)?;
        (0..len).map(|_| T::take(bytes)).collect()
    }
}
