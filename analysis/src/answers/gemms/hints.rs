//! Why a GEMM may be slow.

use super::Gemm;

/// The least share of the tiles' area outside the matrix that is worth a hint.
const NOTABLE_EDGE_WASTE: f64 = 0.1;
/// After this many full rounds of workgroups, a thin last round is a small part of the time.
const MANY_ROUNDS: u64 = 3;
/// With this few waves on a SIMD, no other wave can run while one waits for memory.
const LOW_OCCUPANCY_WAVES: f64 = 1.0;
/// The `ISA` in the name of a kernel that is compiled from source, for any GPU.
const FALLBACK_ISA: &str = "000";

impl Gemm<'_> {
    /// Why it may be slow.
    pub fn hints(&self) -> Vec<String> {
        let mut hints = Vec::new();

        if let Some(waste) = self.edge_waste()
            && waste >= NOTABLE_EDGE_WASTE
        {
            let percent = waste * 100.0;
            hints.push(format!(
                "{percent:.0}% of the tiles' area is outside the matrix"
            ));
        }
        if let Some(gpu) = self.first.gpu
            && self.first.has_sizes()
            && let Some(hint) = idle_compute_units(self.workgroups(), gpu.compute_units.into())
        {
            hints.push(hint);
        }
        if self.tuning.split_k > 1 {
            hints.push(format!("K is split {} ways", self.tuning.split_k));
        }
        if let Some(occupancy) = self.occupancy()
            && occupancy.waves <= LOW_OCCUPANCY_WAVES
        {
            hints.push(format!(
                "{} of {} waves on a SIMD, limited by {}",
                occupancy.waves, occupancy.most, occupancy.limit
            ));
        }
        if self.name.parameter("ISA") == Some(FALLBACK_ISA) {
            hints.push("a compiled fallback kernel, not tuned assembly".into());
        }
        hints
    }
}

/// Workgroups run in rounds, one on each compute unit. This says so if a round leaves many idle.
fn idle_compute_units(workgroups: u64, units: u64) -> Option<String> {
    // An imported trace may not say how many units there are.
    let full_rounds = workgroups.checked_div(units)?;
    if full_rounds == 0 {
        return Some(format!(
            "only {workgroups} workgroups for {units} compute units"
        ));
    }

    let last_round = workgroups % units;
    let is_under_half_full = last_round > 0 && last_round * 2 < units;
    if is_under_half_full && full_rounds < MANY_ROUNDS {
        return Some(format!(
            "the last round of workgroups fills {last_round} of {units} compute units"
        ));
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn too_few_workgroups_or_a_thin_last_round_leave_units_idle() {
        assert_eq!(
            idle_compute_units(99, 100).unwrap(),
            "only 99 workgroups for 100 compute units"
        );
        assert_eq!(
            idle_compute_units(249, 100).unwrap(),
            "the last round of workgroups fills 49 of 100 compute units"
        );
    }

    #[test]
    fn full_or_many_rounds_and_unknown_gpus_get_no_hint() {
        assert_eq!(idle_compute_units(100, 100), None);
        assert_eq!(idle_compute_units(150, 100), None);
        assert_eq!(idle_compute_units(301, 100), None);
        assert_eq!(idle_compute_units(1, 0), None);
    }
}
