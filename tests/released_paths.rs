//! What moved from `hsatap-analysis` to `hsatap-trace` is still at its released path.
//! `scripts/semver` checks all else about the libraries, but cannot follow these re-exports.

#[expect(unused_imports, reason = "the check is that they resolve")]
use hsatap_analysis::{
    About, Error, HeadStart, Result, api, call, code, is_alive, launch, memory, names, process,
    seal, stacks, trace, transfer, units, value,
};
use hsatap_analysis::{Trace, walk};

use crate::support::project;

#[test]
fn a_program_that_uses_the_released_paths_reads_a_released_trace() {
    let trace = Trace::open(&project().join("tests/traces/version-1")).unwrap();
    let mut launches = 0;
    let walked = trace.walk_all(walk::Calls::ByEnd, |event| {
        if let walk::Event::Launch(_) = event {
            launches += 1;
        }
        Ok(())
    });

    walked.unwrap();
    assert_eq!(launches, 13);
}
