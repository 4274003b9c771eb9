//! Turns a survey into findings.
//!
//! | Module | Its question |
//! |---|---|
//! | `completeness` | Does the trace hold all that happened? |
//! | `mistakes` | What did the program do wrong, or slowly? |
//! | `missing_code` | Did it fail for want of a kernel, or of code for its GPU? |
//! | `targets` | Is it certain that some code cannot run on a GPU? |

mod completeness;
mod missing_code;
mod mistakes;
mod targets;
#[cfg(test)]
mod tests;

use hsatap_trace::names::ShortNames;
use hsatap_trace::process::Process;

use crate::answers::findings::{Finding, Findings, Item, Located};
use crate::answers::survey::{Activity, Survey};

impl Survey<'_> {
    /// What is missing, what else is worth knowing about the trace, and what the program did wrong.
    pub fn findings(&self) -> Findings {
        let names = ShortNames::new(&[self.trace]);
        let mut all = Vec::new();

        for finding in completeness::of_trace(self.trace) {
            all.push(Located {
                process: None,
                finding,
            });
        }
        for activity in &self.processes {
            let process = activity.process;
            locate(&mut all, process, completeness::of_process(activity));
            locate(&mut all, process, mistakes::faults(activity));
            locate(&mut all, process, missing_code::of_process(activity));
            locate(&mut all, process, mistakes::failed_calls(activity));
            locate(&mut all, process, mistakes::of_memory(activity, &names));
        }
        for kernel in &self.kernels {
            let process = kernel.first.process;
            locate(&mut all, process, mistakes::of_kernel(kernel, &names));
        }

        Findings::new(all)
    }

    /// [`Self::findings`] in words.
    pub fn items(&self) -> Vec<Item> {
        self.findings().iter().map(Item::from).collect()
    }
}

impl Activity<'_> {
    /// Each GPU memory fault in words: the address, and the allocation at or nearest it.
    pub fn faults(&self) -> Vec<String> {
        in_words(&mistakes::faults(self))
    }

    /// What the program asked for and could not have, and what was on offer, in words.
    pub fn wants(&self) -> Vec<String> {
        in_words(&missing_code::of_process(self))
    }
}

/// Adds findings to `all`, as being about a process.
fn locate(all: &mut Vec<Located>, process: &Process, findings: Vec<Finding>) {
    for finding in findings {
        all.push(Located {
            process: Some(process.index),
            finding,
        });
    }
}

fn in_words(findings: &[Finding]) -> Vec<String> {
    findings.iter().map(Finding::to_string).collect()
}
