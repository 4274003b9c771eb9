//! The launches of each kernel, summed up.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;

use hsatap_trace::launch::Launch;
use rustc_hash::FxHashMap;

use crate::answers::statistics::Distribution;

/// One kernel, in however many processes.
pub struct KernelUse<'t> {
    /// Its first launch.
    pub first: Launch<'t>,
    /// How often it was launched.
    pub calls: u64,
    /// The durations of the launches that have them.
    pub durations: Distribution,
    /// The most LDS that a launch asked for.
    pub lds: u32,
    /// The most scratch that a launch asked for.
    pub scratch: u32,
    /// Its workgroups in all.
    pub workgroups: f64,
}

impl<'t> KernelUse<'t> {
    /// A kernel with no launch counted yet, not even `first`.
    fn new(first: &Launch<'t>) -> Self {
        Self {
            first: first.clone(),
            calls: 0,
            durations: Distribution::default(),
            lds: 0,
            scratch: 0,
            workgroups: 0.0,
        }
    }

    #[inline]
    fn add(&mut self, launch: &Launch) {
        self.calls += 1;
        self.lds = self.lds.max(launch.packet.lds);
        self.scratch = self.scratch.max(launch.packet.scratch);

        let workgroups: f64 = launch.workgroups().into_iter().map(f64::from).product();
        self.workgroups += workgroups;

        if let Some(duration) = launch.ending.duration() {
            self.durations.add(duration);
        }
    }

    /// Its vector registers: the compiler's count, or else what the hardware sets aside.
    pub fn vgprs(&self) -> Option<u32> {
        if let Some(metadata) = self.first.metadata()
            && let Some(vgprs) = metadata.vgprs
        {
            return Some(vgprs);
        }
        let descriptor = self.first.kernel?.descriptor?;
        let target = self.first.object()?.target.as_ref()?;
        Some(descriptor.allocated_vgprs(target))
    }

    /// Its scalar registers.
    pub fn sgprs(&self) -> Option<u32> {
        self.first.metadata()?.sgprs
    }

    /// How many registers the compiler had to spill.
    pub fn spills(&self) -> Option<u32> {
        let metadata = self.first.metadata()?;
        Some(metadata.vgpr_spills.saturating_add(metadata.sgpr_spills))
    }
}

/// A kernel as one process loaded it. It is one word, because it is hashed for every launch.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct LoadedKernel(u64);

impl LoadedKernel {
    #[inline]
    pub(super) fn of(launch: &Launch) -> Self {
        let process = launch.process.index as u64;
        Self((process << u32::BITS) | u64::from(launch.packet.kernel))
    }
}

/// What makes kernels the same one, in whichever process: a name, a descriptor, and a code object
/// with the same size and fingerprint.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Identity<'t> {
    symbol: Option<&'t str>,
    object_size: u64,
    object_header: &'t [u8],
    resources: Option<Resources>,
}

/// What a descriptor says of a kernel. It tells kernels apart whose large objects have no checksum.
#[derive(PartialEq, Eq, Hash)]
struct Resources {
    lds: u32,
    scratch: u32,
    registers: [u32; 3],
}

impl<'t> Identity<'t> {
    pub fn of(launch: &Launch<'t>) -> Self {
        let load = launch.object().map(|object| &object.load);
        let descriptor = launch.kernel.and_then(|kernel| kernel.descriptor);
        Self {
            resources: descriptor.map(|descriptor| Resources {
                lds: descriptor.lds,
                scratch: descriptor.scratch,
                registers: descriptor.resources,
            }),
            symbol: launch.symbol(),
            object_size: load.map_or(0, |load| load.file_size),
            object_header: load.map_or(&[], |load| &load.header),
        }
    }
}

/// The kernels that have been met.
#[derive(Default)]
struct KernelList<'t> {
    all: Vec<KernelUse<'t>>,
    indices: FxHashMap<Identity<'t>, usize>,
}

impl<'t> KernelList<'t> {
    /// The index of a launch's kernel, which is added if it is new.
    #[cold]
    fn index_of(&mut self, launch: &Launch<'t>) -> usize {
        match self.indices.entry(Identity::of(launch)) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => {
                self.all.push(KernelUse::new(launch));
                *new.insert(self.all.len() - 1)
            }
        }
    }
}

/// What is known of a [`LoadedKernel`].
struct Seen {
    /// Its place in the list.
    index: usize,
    /// How often it has been launched, warm-up included.
    launches: u64,
}

/// Collects launches by kernel. Kernels of one name in different code objects are kept apart.
#[derive(Default)]
pub struct Kernels<'t> {
    /// How many launches of each kernel in each process are left out, as warm-up.
    pub skip: u64,
    list: KernelList<'t>,
    /// Spares each launch the hashing of its kernel's name, which can be thousands of bytes long.
    seen: FxHashMap<LoadedKernel, Seen>,
}

impl<'t> Kernels<'t> {
    /// A collector that leaves out the first `skip` launches of each kernel in each process.
    pub fn skipping(skip: u64) -> Self {
        Self {
            skip,
            ..Self::default()
        }
    }

    /// Takes in a launch.
    #[inline]
    pub fn add(&mut self, launch: &Launch<'t>) {
        let loaded = LoadedKernel::of(launch);
        let seen = match self.seen.get_mut(&loaded) {
            Some(seen) => seen,
            None => {
                let index = self.list.index_of(launch);
                let first_sight = Seen { index, launches: 0 };
                self.seen.entry(loaded).or_insert(first_sight)
            }
        };

        seen.launches += 1;
        if seen.launches > self.skip {
            self.list.all[seen.index].add(launch);
        }
    }

    /// Takes in the launches of other processes.
    pub(super) fn merge(&mut self, other: Self) {
        for more in other.list.all {
            let index = self.list.index_of(&more.first);
            let kernel = &mut self.list.all[index];
            kernel.calls += more.calls;
            kernel.durations.merge(&more.durations);
            kernel.lds = kernel.lds.max(more.lds);
            kernel.scratch = kernel.scratch.max(more.scratch);
            kernel.workgroups += more.workgroups;
        }
    }

    /// The kernels, by total time.
    pub fn finish(self) -> Vec<KernelUse<'t>> {
        let mut all = self.list.all;
        all.sort_by_key(|kernel| Reverse((kernel.durations.tally.total, kernel.calls)));
        all
    }
}
