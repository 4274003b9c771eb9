//! Gives the rings' records to the follower, which knows what is open or alive.

use hsatap_format::follower::Follower;
use hsatap_format::ops::ApiId;
use hsatap_format::state::Counter;

use super::Recorder;
use super::ring::Ring;
use crate::config;
use crate::os::clock;

pub struct Following {
    pub follower: Follower,
    /// A copy of the records that are being followed.
    words: Vec<u64>,
    /// How many records had been lost by the latest round.
    lost_records: u64,
}

impl Following {
    pub fn new() -> Self {
        let mut follower = Follower::new(ApiId::of_op);
        follower.watch_ranges(config::triggers().ranges);
        Self {
            follower,
            words: Vec::new(),
            lost_records: 0,
        }
    }

    /// Follows what is left of a full chunk, of which `words` is a copy.
    pub fn follow_sealed(&mut self, ring: &Ring, sequence: u64, words: &[u64]) {
        let place = self.follower.place(ring.number);
        if place.sequence == sequence {
            let rest = words.get(place.words..).unwrap_or_default();
            self.follower.follow(ring.number, rest, u64::MAX);
            self.follower.move_to(ring.number, sequence + 1);
        }
    }

    /// Follows every ring up to this moment.
    ///
    /// The moment is taken first. Whatever led to a record from before it was committed before it
    /// too, so no free is seen without its allocation.
    pub fn catch_up(&mut self, recorder: &Recorder) {
        let now = clock::ticks();
        for ring in recorder.rings.all() {
            self.follow_until(ring, now);
        }
        let lost_records = recorder.state.get(Counter::LostRecords);
        if std::mem::replace(&mut self.lost_records, lost_records) != lost_records {
            self.follower.note_loss();
        }
        self.follower.settle(now);
    }

    /// The caller has the segments' lock, so no chunk from the follower's place on is overwritten.
    fn follow_until(&mut self, ring: &Ring, until: u64) {
        loop {
            let place = self.follower.place(ring.number);
            let is_sealed = place.sequence < ring.handoff.ready().end;
            if place.words == 0 && !is_sealed && !ring.has_started(place.sequence) {
                return;
            }
            ring.copy_committed(place.sequence, place.words, &mut self.words);
            self.follower.follow(ring.number, &self.words, until);

            let has_followed_all =
                self.follower.place(ring.number).words == place.words + self.words.len();
            if !is_sealed || !has_followed_all {
                return;
            }
            self.follower.move_to(ring.number, place.sequence + 1);
        }
    }
}
