//! GPU time, summed by where in the program the work was asked for.

use std::rc::Rc;
use std::sync::Arc;

use hsatap_trace::launch::{Ending, Launch};
use hsatap_trace::process::Process;
use hsatap_trace::site::Site;
use hsatap_trace::transfer::Transfer;
use rustc_hash::FxHashMap;

/// A kernel or a kind of copy.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum What {
    Kernel(u32),
    Copy(&'static str),
}

#[derive(PartialEq, Eq, Hash)]
struct Key {
    process: usize,
    stack: Option<Arc<[u64]>>,
    range: Option<Rc<str>>,
    what: What,
}

/// All the launches of one kernel, or the copies in one direction, from one site of one process.
#[non_exhaustive]
pub struct SiteUse<'t> {
    /// The process.
    pub process: &'t Process,
    /// The site of the first. The others have the same stack.
    pub site: Site,
    /// The ROCTx range.
    pub range: Option<Rc<str>>,
    /// The kernel's symbol, if it is a kernel and has one.
    pub symbol: Option<&'t str>,
    /// The direction, if they are copies.
    pub direction: Option<&'static str>,
    /// How many there are.
    pub count: u64,
    /// The time of those that have times.
    pub time: u64,
}

/// Collects work by its site.
#[derive(Default)]
pub struct TimeBySite<'t> {
    /// In the order in which they were first met.
    uses: Vec<SiteUse<'t>>,
    places: FxHashMap<Key, usize>,
    /// How many launches a graph replayed from a node that is not known.
    pub launches_without_node: u64,
}

impl<'t> TimeBySite<'t> {
    /// Takes in a launch.
    pub fn add_launch(&mut self, launch: &Launch<'t>, site: &Site) {
        self.launches_without_node += u64::from(site.lacks_node());
        let unused = SiteUse {
            symbol: launch.symbol(),
            ..SiteUse::new(launch.process, site, launch.origin.range.clone())
        };
        self.add(What::Kernel(launch.packet.kernel), unused, launch.ending);
    }

    /// Takes in a copy, unless a kernel carried it out, which counts as a launch.
    pub fn add_copy(&mut self, copy: &Transfer<'t>, site: &Site) {
        if copy.engine == "kernel" {
            return;
        }
        let direction = copy.direction.unwrap_or("copy");
        let unused = SiteUse {
            direction: Some(direction),
            ..SiteUse::new(copy.process, site, copy.origin.range.clone())
        };
        self.add(What::Copy(direction), unused, copy.ending);
    }

    fn add(&mut self, what: What, unused: SiteUse<'t>, ending: Ending) {
        let key = Key {
            process: unused.process.index,
            stack: unused.site.stack.clone(),
            range: unused.range.clone(),
            what,
        };
        let place = *self.places.entry(key).or_insert(self.uses.len());
        if place == self.uses.len() {
            self.uses.push(unused);
        }
        let found = &mut self.uses[place];
        found.count += 1;
        found.time = found.time.saturating_add(ending.duration().unwrap_or(0));
    }

    /// What has been collected.
    pub fn uses(&self) -> &[SiteUse<'t>] {
        &self.uses
    }
}

impl<'t> SiteUse<'t> {
    fn new(process: &'t Process, site: &Site, range: Option<Rc<str>>) -> Self {
        Self {
            process,
            site: site.clone(),
            range,
            symbol: None,
            direction: None,
            count: 0,
            time: 0,
        }
    }
}
