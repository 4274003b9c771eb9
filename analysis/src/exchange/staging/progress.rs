//! Shares out one bar, as long as the files are, among the phases of an import.

use std::cell::Cell;

/// The bar is moved after this many rows.
const ROWS_FOR_A_MOVE: u64 = 1 << 14;
/// The shares of the bar that reading and joining get. Writing gets the rest.
const READING_SHARE: f64 = 0.65;
const JOINING_SHARE: f64 = 0.1;

pub struct Progress<'a> {
    advance: &'a dyn Fn(u64),
    total: u64,
    read: Cell<u64>,
    shown: Cell<u64>,
}

impl<'a> Progress<'a> {
    /// The numbers that `advance` gets add up to `total`, which is the files' size.
    pub fn new(advance: &'a dyn Fn(u64), total: u64) -> Self {
        Self {
            advance,
            total,
            read: Cell::new(0),
            shown: Cell::new(0),
        }
    }

    pub fn add_read(&self, bytes: u64) {
        self.read.set(self.read.get() + bytes);
        let part = self.read.get() as f64 / self.total.max(1) as f64;
        self.move_to(READING_SHARE * part.min(1.0));
    }

    pub fn set_joined(&self, rows: u64, all: u64) {
        if rows.is_multiple_of(ROWS_FOR_A_MOVE) {
            self.move_to(READING_SHARE + JOINING_SHARE * rows as f64 / all as f64);
        }
    }

    pub fn set_written(&self, rows: u64, all: u64) {
        const START: f64 = READING_SHARE + JOINING_SHARE;
        if rows.is_multiple_of(ROWS_FOR_A_MOVE) {
            self.move_to(START + (1.0 - START) * rows as f64 / all as f64);
        }
    }

    pub fn finish(&self) {
        self.move_to(1.0);
    }

    fn move_to(&self, share: f64) {
        let place = (self.total as f64 * share) as u64;
        if let Some(step @ 1..) = place.checked_sub(self.shown.get()) {
            self.shown.set(place);
            (self.advance)(step);
        }
    }
}
