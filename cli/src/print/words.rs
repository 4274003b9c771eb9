//! Phrases that several commands print.

use hsatap_analysis::survey::Survey;
use hsatap_analysis::units::count;

/// How much a survey holds, such as `12 calls, 1 launch, 2 copies in 1 process`.
pub fn contents(survey: &Survey) -> String {
    let calls = count(survey.sum(|activity| activity.calls), "call");
    let launches = count(survey.sum(|activity| activity.launches), "launch");
    let copies = count(survey.sum(|activity| activity.transfers), "copy");
    let processes = count(survey.processes.len() as u64, "process");
    format!("{calls}, {launches}, {copies} in {processes}")
}
