//! `ranks`: a row for each rank of a job.

use hsatap_trace::Result;

use crate::answers::ranks::{Job, JobFindings, RankUse};
use crate::tables::listing;
use crate::tables::table::{Scope, Sink, Source, Table};

pub const TABLE: Table = Table {
    definition: &DEFINITION,
    command: None,
    source: Source::Job(write_rows),
};

listing! {
    /// A row for each rank of a job. A process that drives several GPUs with RCCL has one for each.
    pub const DEFINITION = "ranks";

    pub fn rank_row<'a>(used: &RankUse<'a>, found: &JobFindings) {
        let straggler = found.verdict.straggler().filter(|straggler| straggler.rank == used.rank);
        let stall = found.stalls.iter().find(|stall| stall.ranks.contains(&used.rank));
        let has_communicated = used.communication > 0;
    } => {
        /// Its rank under its launcher, or else in its largest communicator.
        rank Integer: used.rank,
        /// The ID of its process.
        pid Integer: used.process.about.pid,
        /// Its host.
        host Text: used.process.about.host.as_str(),
        /// How many operations of RCCL it called or replayed.
        collectives Integer: used.operations,
        /// For how long one of RCCL's kernels was running, waiting included.
        comm_ns Integer: used.communication,
        /// For how much of that another kernel was running on its GPU too.
        hidden_ns Integer: used.hidden,
        /// That as a share of `comm_ns`, from 0 to 1.
        hidden_share Real: has_communicated.then(|| used.hidden as f64 / used.communication as f64),
        /// How long it waited for the last rank, after each communicator's first operation.
        wait_ns Integer: used.wait,
        /// How long it waited in the making of communicators, and in the first operation of each.
        start_wait_ns Integer: used.wait_at_start,
        /// The share of its operations to which it came last, from 0 to 1.
        last_share Real: used.last_share,
        /// The time of its other kernels, from its first step to its last.
        kernel_ns Integer: used.kernel_time,
        /// If it is the straggler, how much longer the median other rank waited.
        cost_ns Integer: straggler.map(|straggler| straggler.cost),
        /// If it is the straggler, one of `kernels`, `copies`, `host_code`, `call`, `late_start` and
        /// `unknown`.
        cause Text: straggler.map(|straggler| straggler.cause.key()),
        /// If it has stopped the job, how, as the `cause` of a summary's `stalls`.
        stall Text: stall.map(|stall| stall.cause),
        /// The `process` of its row in `processes`, which is unique where PIDs repeat.
        process Integer: used.process.index as u64,
    }
}

fn write_rows<'t>(scope: &Scope<'t>, job: &Job<'_, 't>, sink: &mut Sink) -> Result {
    let found = job.findings(&scope.names);
    for used in job.ranks() {
        if scope.has_rank(used.process, used.rank) {
            sink(rank_row(&used, &found))?;
        }
    }
    Ok(())
}
