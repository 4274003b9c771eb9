//! Chooses the parts that go into a file of limited size, and says what is left out.

use serde::Serialize;

use super::parts::{Content, Part};

/// One in this many bytes is set aside for the details of work, so that the first kernels have them
/// even when the events alone would fill the file.
const DETAIL_SHARE: usize = 10;

/// Something that the file lacks from some time on.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Omission {
    pub content: Content,
    pub from: i64,
    pub event_count: u64,
}

pub struct Choice {
    /// Whether each part is in the file.
    pub is_kept: Vec<bool>,
    pub omissions: Vec<Omission>,
}

/// Keeps the earliest parts of each content, within so many bytes of Base64.
pub fn choose(parts: &[Part], room: usize) -> Choice {
    let mut in_order = Vec::from_iter(0..parts.len());
    in_order.sort_by_key(|number| parts[*number].purpose.time);
    let numbers_of = |content: Content| {
        let all = in_order.iter().copied();
        all.filter(move |number| parts[*number].purpose.content == content)
    };

    let mut is_kept = vec![false; parts.len()];
    let mut used = 0;
    for (content, limit) in [
        (Content::WorkDetails, room / DETAIL_SHARE),
        (Content::Events, room),
        (Content::WorkDetails, room),
        (Content::HostDetails, room),
    ] {
        for number in numbers_of(content) {
            if is_kept[number] {
                continue;
            }
            let text_len = parts[number].len.div_ceil(3) * 4;
            if used + text_len > limit {
                break;
            }
            used += text_len;
            is_kept[number] = true;
        }
    }

    let mut omissions = Vec::new();
    for content in [Content::Events, Content::WorkDetails, Content::HostDetails] {
        let missing = numbers_of(content).filter(|number| !is_kept[*number]);
        let missing = Vec::from_iter(missing.map(|number| parts[number].purpose));
        if let Some(first) = missing.first() {
            omissions.push(Omission {
                content,
                from: first.time,
                event_count: missing.iter().map(|purpose| purpose.event_count).sum(),
            });
        }
    }
    Choice { is_kept, omissions }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::parts::Purpose;

    /// It takes 40 bytes of a file.
    fn part(content: Content, time: i64) -> Part {
        let purpose = Purpose {
            content,
            time,
            event_count: 7,
        };
        Part {
            purpose,
            offset: 0,
            len: 30,
        }
    }

    #[test]
    fn the_arguments_of_calls_are_the_first_to_go() {
        let parts = [
            part(Content::HostDetails, 0),
            part(Content::WorkDetails, 5),
            part(Content::Events, 9),
        ];
        assert_eq!(choose(&parts, 120).omissions, []);
        assert_eq!(choose(&parts, 119).is_kept, [false, true, true]);
        assert_eq!(choose(&parts, 79).is_kept, [false, false, true]);
    }

    #[test]
    fn the_latest_events_go_and_the_first_keep_their_details() {
        let mut parts = Vec::from_iter((0..12).rev().map(|time| part(Content::Events, time)));
        parts.push(part(Content::WorkDetails, 0));
        let choice = choose(&parts, 400);

        assert_eq!(choice.is_kept[..4], [false, false, false, true]);
        assert!(choice.is_kept[12]);
        let expected = Omission {
            content: Content::Events,
            from: 9,
            event_count: 21,
        };
        assert_eq!(choice.omissions, [expected]);
    }
}
