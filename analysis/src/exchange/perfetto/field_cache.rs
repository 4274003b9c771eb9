//! Programs loop, so a call or a launch often has the same name and arguments as the last one of
//! its kind. To copy that one's encoded fields is much faster than to decode the arguments again.

use rustc_hash::FxHashMap;

/// What an event is one of. The IDs hold within one process.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Subject {
    Function(u16),
    Kernel(u32),
}

/// Everything beside the subject that an event's fields are made from. It is in parts, so that the
/// caller need not copy them together.
pub type Inputs<'a> = [&'a [u64]; 3];

/// The encoded fields of each subject's latest event in one process.
#[derive(Default)]
pub struct FieldCache {
    latest: FxHashMap<Subject, Entry>,
}

#[derive(Default)]
struct Entry {
    inputs: Vec<u64>,
    fields: Vec<u8>,
}

impl FieldCache {
    /// The fields of the subject's latest event, if they were made from the same inputs.
    #[inline(always)]
    pub fn get(&self, subject: Subject, inputs: Inputs) -> Option<&[u8]> {
        let entry = self.latest.get(&subject)?;
        let mut rest = &entry.inputs[..];
        for part in inputs {
            let earlier_part = rest.split_off(..part.len())?;
            // The parts are a few words long, for which `==` and its call of `memcmp` are slower.
            if !earlier_part
                .iter()
                .zip(part)
                .all(|(earlier, word)| earlier == word)
            {
                return None;
            }
        }
        rest.is_empty().then_some(&entry.fields)
    }

    /// Keeps the fields of a subject's latest event.
    #[inline]
    pub fn set(&mut self, subject: Subject, inputs: Inputs, fields: &[u8]) {
        let entry = self.latest.entry(subject).or_default();
        entry.inputs.clear();
        for part in inputs {
            entry.inputs.extend_from_slice(part);
        }
        fields.clone_into(&mut entry.fields);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_are_found_only_for_the_same_subject_and_inputs() {
        let mut cache = FieldCache::default();
        let subject = Subject::Function(7);
        cache.set(subject, [&[1, 2], &[], &[3]], b"fields");

        assert_eq!(
            cache.get(subject, [&[1, 2], &[], &[3]]),
            Some(&b"fields"[..])
        );
        assert_eq!(cache.get(Subject::Kernel(7), [&[1, 2], &[], &[3]]), None);
        assert_eq!(cache.get(subject, [&[1, 2], &[], &[4]]), None);
        assert_eq!(cache.get(subject, [&[1, 2], &[], &[]]), None);
        assert_eq!(cache.get(subject, [&[1, 2], &[], &[3, 4]]), None);
    }
}
