//! Describes the command that is recorded, and the job that it is a rank of.

use std::ffi::OsString;

use hsatap_format::entry::Run;
use hsatap_format::options::RANK_VARIABLES;
use hsatap_format::{files, frame};

/// Together these tell one launcher's job from another.
const JOB_VARIABLES: [&str; 9] = [
    "SLURM_JOB_ID",
    "SLURM_STEP_ID",
    "PMIX_NAMESPACE",
    "OMPI_MCA_ess_base_jobid",
    "PMI_JOBID",
    "TORCHELASTIC_RUN_ID",
    "MASTER_ADDR",
    "MASTER_PORT",
    "WORLD_SIZE",
];

/// A command's place in a job. Both fields are empty if no launcher started it.
#[derive(Debug, Default, PartialEq)]
struct Membership {
    job: String,
    rank: String,
}

impl Membership {
    fn read(variable: impl Fn(&str) -> Option<String>) -> Self {
        let rank = RANK_VARIABLES.iter().find_map(|name| variable(name));
        let Some(mut rank) = rank.filter(|rank| !rank.is_empty()) else {
            return Self::default();
        };
        // A rank that torchrun starts again belongs in its job's folder, and so must not look like
        // a second run of the job.
        if let Some(restarts) = variable("TORCHELASTIC_RESTART_COUNT")
            && restarts != "0"
        {
            rank = format!("{rank}.{restarts}");
        }

        let values: Vec<String> = JOB_VARIABLES.into_iter().filter_map(variable).collect();
        let job = format!("{:08x}", frame::checksum(values.join(" ").as_bytes()));
        Self { job, rank }
    }
}

/// What the trace is told about a command.
pub fn describe(command: &[OsString]) -> Run {
    let Membership { job, rank } = Membership::read(|name| std::env::var(name).ok());
    let words = command.iter().map(|word| word.to_string_lossy().into());
    Run {
        host: files::host_name(),
        command: words.collect(),
        job,
        rank,
        clock_error: clock_error(),
    }
}

/// The most nanoseconds that the wall clock is off by, as the time service has told the kernel.
/// It is 0 if that is unknown.
fn clock_error() -> u64 {
    // SAFETY: zeroes are a valid `timex`.
    let mut clock: libc::timex = unsafe { std::mem::zeroed() };
    // SAFETY: the pointer is to a live value, and with no mode set the call only reads the clock.
    let state = unsafe { libc::adjtimex(&mut clock) };
    if state < 0 || state == libc::TIME_ERROR {
        return 0;
    }
    let microseconds = clock.maxerror.max(1) as u64;
    microseconds * 1000
}

#[cfg(test)]
mod tests {
    use super::*;

    fn membership(variables: &[(&str, &str)]) -> Membership {
        Membership::read(|wanted| {
            let (_, value) = variables.iter().find(|(name, _)| *name == wanted)?;
            Some(value.to_string())
        })
    }

    #[test]
    fn ranks_share_a_job_only_if_the_launcher_names_the_same_one() {
        let job_of = |id, rank| membership(&[("SLURM_JOB_ID", id), ("SLURM_PROCID", rank)]).job;
        assert_eq!(job_of("5", "0"), job_of("5", "1"));
        assert_ne!(job_of("5", "0"), job_of("6", "0"));
        assert_eq!(membership(&[("SLURM_JOB_ID", "5")]), Membership::default());
    }

    #[test]
    fn a_restarted_rank_is_told_from_its_first_start() {
        for (restarts, rank) in [("0", "3"), ("2", "3.2")] {
            let found = membership(&[("RANK", "3"), ("TORCHELASTIC_RESTART_COUNT", restarts)]);
            assert_eq!(found.rank, rank);
        }
    }
}
