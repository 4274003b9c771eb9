//! `kernels`: a row for each kernel that was launched.

use hsatap_trace::Result;
use hsatap_trace::site::Site;
use hsatap_trace::walk::{Calls, Event};

use crate::answers::kernels::{KernelUse, Kernels};
use crate::tables::listing;
use crate::tables::table::{Scope, Sink, Source, Table, Totals};

pub const TABLE: Table = Table {
    definition: &DEFINITION,
    command: None,
    source: Source::Totals(|_| Box::new(Kernels::default())),
};

listing! {
    /// A row for each kernel that was launched, over all processes, by total time. Kernels of one
    /// name in different code objects have a row each.
    pub const DEFINITION = "kernels";

    pub fn kernel_row<'a>(kernel: &KernelUse<'a>) {
        let first = &kernel.first;
        let durations = &kernel.durations;
        let target = first.object().and_then(|object| object.target.as_ref());
    } => {
        /// Its mangled name.
        symbol Text: first.mangled(),
        /// Its demangled name.
        name Text: first.name(),
        /// How many times it was launched.
        calls Integer: kernel.calls,
        /// The sum of the durations of its timed launches.
        total_ns Integer: durations.total(),
        /// The median of those durations.
        median_ns Integer: durations.median(),
        /// Its vector registers, as the compiler counted them or else as the hardware allots them.
        vgprs Integer: kernel.vgprs(),
        /// Its scalar registers.
        sgprs Integer: kernel.sgprs(),
        /// The most bytes of LDS for each workgroup that any launch asked for.
        lds Integer: kernel.lds,
        /// The most bytes of scratch for each work-item that any launch asked for.
        scratch Integer: kernel.scratch,
        /// The file of its code object, or the loader's URI if the file is unknown.
        object Text: first.object_label(),
        /// How many of its launches have a duration.
        timed Integer: durations.tally.count,
        /// The shortest duration.
        min_ns Integer: durations.min(),
        /// The longest duration.
        max_ns Integer: durations.max(),
        /// The sample standard deviation of the durations.
        stddev_ns Real: durations.deviation(),
        /// Its accumulation registers, on GPUs that have them.
        agprs Integer: first.metadata().and_then(|metadata| metadata.agprs),
        /// How many vector and scalar registers the compiler had to spill.
        spills Integer: kernel.spills(),
        /// The target that it was built for.
        target Text: target.map(ToString::to_string),
        /// Whether it ran on the virtual GPU, whose times are made up.
        virtual_gpu Flag: first.process.virtual_driver.is_some(),
    }
}

impl<'t> Totals<'t> for Kernels<'t> {
    #[inline]
    fn add_event(&mut self, scope: &Scope<'t>, event: &Event<'_, 't>, _: &Site) {
        if let Event::Launch(launch) = event
            && scope.filter.launch(launch, &scope.names)
        {
            self.add(launch);
        }
    }

    fn write_rows(self: Box<Self>, _: &Scope<'t>, sink: &mut Sink) -> Result {
        for kernel in self.finish() {
            sink(kernel_row(&kernel))?;
        }
        Ok(())
    }
}

/// The kernels that were launched in a scope, by total time.
pub fn kernels_of<'t>(scope: &Scope<'t>) -> Result<Vec<KernelUse<'t>>> {
    let mut kernels = Kernels::default();
    scope.walk_with_sites(Calls::ByEnd, |event, site| {
        kernels.add_event(scope, event, site);
        Ok(())
    })?;
    Ok(kernels.finish())
}
