//! Work in the order of its submission, which can also be found by the handle of its signal.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

/// How much unfinished work a wait looks past. Each engine finishes its work in order, so little that has
/// finished lies further on, and the poller finds that.
const LOOK_PAST: usize = 16;

/// Which part of a list to look at. Only `All` costs more when more is in flight.
#[derive(Clone, Copy)]
pub enum Look {
    All,
    Oldest,
    /// The work that has this signal, and then what came just before it.
    BackFrom(u64),
    /// The work that has this signal.
    Only(u64),
}

/// No two of its items have the same signal.
pub struct SignalList<T> {
    /// Each with its signal's handle, by the order in which they came.
    items: BTreeMap<u64, (u64, T)>,
    place_of_handle: FxHashMap<u64, u64>,
    count: u64,
}

impl<T> Default for SignalList<T> {
    fn default() -> Self {
        Self {
            items: BTreeMap::new(),
            place_of_handle: FxHashMap::default(),
            count: 0,
        }
    }
}

impl<T> SignalList<T> {
    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub fn push(&mut self, handle: u64, item: T) {
        self.count += 1;
        self.items.insert(self.count, (handle, item));
        self.place_of_handle.insert(handle, self.count);
    }

    pub fn get_mut(&mut self, handle: u64) -> Option<&mut T> {
        let place = self.place_of_handle.get(&handle)?;
        let (_handle, item) = self.items.get_mut(place)?;
        Some(item)
    }

    /// Takes out the chosen items among those that it looks at, and gives each to `take` with its handle.
    pub fn remove_where(
        &mut self,
        look: Look,
        is_chosen: impl Fn(&T) -> bool,
        mut take: impl FnMut(u64, T),
    ) {
        for place in self.chosen_places(look, is_chosen) {
            if let Some((handle, item)) = self.items.remove(&place) {
                self.place_of_handle.remove(&handle);
                take(handle, item);
            }
        }
    }

    fn chosen_places(&self, look: Look, is_chosen: impl Fn(&T) -> bool) -> Vec<u64> {
        let back_from = |handle| {
            let last = self.place_of_handle.get(&handle).copied();
            // No item has the place 0.
            self.items.range(..=last.unwrap_or(0)).rev()
        };
        match look {
            Look::All => choose(self.items.iter(), usize::MAX, is_chosen),
            Look::Oldest => choose(self.items.iter(), LOOK_PAST, is_chosen),
            Look::BackFrom(handle) => choose(back_from(handle), LOOK_PAST, is_chosen),
            Look::Only(handle) => choose(back_from(handle).take(1), 1, is_chosen),
        }
    }
}

/// The places of the chosen items. It stops when it has passed over `patience` others.
fn choose<'a, T: 'a>(
    items: impl Iterator<Item = (&'a u64, &'a (u64, T))>,
    patience: usize,
    is_chosen: impl Fn(&T) -> bool,
) -> Vec<u64> {
    let mut places = Vec::new();
    let mut passed_over = 0;
    for (place, (_handle, item)) in items {
        if is_chosen(item) {
            places.push(*place);
            continue;
        }
        passed_over += 1;
        if passed_over == patience {
            break;
        }
    }
    places
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// Of the handles 1 to 1,000, those that a look finds finished, and how many it looks at.
    fn found_by(look: Look, finished: &[u64]) -> (Vec<u64>, usize) {
        let mut list = SignalList::default();
        for handle in 1..=1000 {
            list.push(handle, handle);
        }
        let looked_at = Cell::new(0);
        let is_finished = |item: &u64| {
            looked_at.set(looked_at.get() + 1);
            finished.contains(item)
        };
        let mut found = Vec::new();
        list.remove_where(look, is_finished, |handle, _| found.push(handle));
        assert!(found.iter().all(|handle| list.get_mut(*handle).is_none()));
        (found, looked_at.get())
    }

    #[test]
    fn only_a_look_at_all_costs_more_with_more_in_flight() {
        let finished = [2, 498, 500, 900];
        assert_eq!(found_by(Look::All, &finished), (finished.into(), 1000));
        assert_eq!(found_by(Look::Oldest, &finished), (vec![2], LOOK_PAST + 1));
        assert_eq!(
            found_by(Look::BackFrom(500), &finished),
            (vec![500, 498], LOOK_PAST + 2)
        );
        assert_eq!(found_by(Look::Only(500), &finished), (vec![500], 1));
        assert_eq!(found_by(Look::BackFrom(5000), &finished), (vec![], 0));
    }
}
