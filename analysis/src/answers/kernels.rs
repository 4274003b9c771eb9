//! The launches of each kernel, summed up.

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

impl KernelUse<'_> {
    /// Its vector registers: the compiler's count, or else what the hardware sets aside.
    pub fn vgprs(&self) -> Option<u32> {
        let allocated = || {
            Some(
                self.first
                    .kernel?
                    .descriptor?
                    .allocated_vgprs(self.first.object()?.target.as_ref()?),
            )
        };
        self.first
            .metadata()
            .and_then(|metadata| metadata.vgprs)
            .or_else(allocated)
    }

    /// Its scalar registers.
    pub fn sgprs(&self) -> Option<u32> {
        self.first.metadata()?.sgprs
    }

    /// How many registers the compiler had to spill.
    pub fn spills(&self) -> Option<u32> {
        self.first
            .metadata()
            .map(|metadata| metadata.vgpr_spills.saturating_add(metadata.sgpr_spills))
    }
}

/// Collects launches by kernel. Kernels of one name in different code objects are kept apart.
#[derive(Default)]
pub struct Kernels<'t> {
    /// How many launches of each kernel in each process are left out, as warm-up.
    pub skip: u64,
    all: Vec<KernelUse<'t>>,
    by_name: FxHashMap<(Option<&'t str>, u64, &'t [u8]), usize>,
    /// For a process and its kernel ID: the place in `all`, and how many launches have been seen.
    by_id: FxHashMap<u64, (usize, u64)>,
}

impl<'t> Kernels<'t> {
    /// The place in `all` of a launch's kernel, which is added if it is new.
    #[cold]
    fn place_of(&mut self, launch: &Launch<'t>) -> usize {
        let (size, header) = launch.object().map_or((0, &[][..]), |object| {
            (object.load.file_size, &object.load.header)
        });
        *self
            .by_name
            .entry((launch.symbol(), size, header))
            .or_insert_with(|| {
                let (calls, durations, lds, scratch, workgroups) = Default::default();
                let first = launch.clone();
                self.all.push(KernelUse {
                    first,
                    calls,
                    durations,
                    lds,
                    scratch,
                    workgroups,
                });
                self.all.len() - 1
            })
    }

    /// Takes in a launch.
    #[inline]
    pub fn add(&mut self, launch: &Launch<'t>) {
        let id = (launch.process.index as u64) << 32 | u64::from(launch.packet.kernel);
        let (place, seen) = match self.by_id.get_mut(&id) {
            Some(known) => known,
            None => {
                let place = self.place_of(launch);
                self.by_id.entry(id).or_insert((place, 0))
            }
        };
        *seen += 1;
        if *seen > self.skip {
            let kernel = &mut self.all[*place];
            kernel.calls += 1;
            (kernel.lds, kernel.scratch) = (
                kernel.lds.max(launch.packet.lds),
                kernel.scratch.max(launch.packet.scratch),
            );
            kernel.workgroups += launch
                .workgroups()
                .into_iter()
                .map(f64::from)
                .product::<f64>();
            launch
                .ending
                .duration()
                .inspect(|duration| kernel.durations.add(*duration));
        }
    }

    /// The kernels, by total time.
    pub fn finish(mut self) -> Vec<KernelUse<'t>> {
        self.all
            .sort_by_key(|kernel| std::cmp::Reverse((kernel.durations.tally.total, kernel.calls)));
        self.all
    }
}
