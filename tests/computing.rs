//! The virtual gfx900 runs kernels, and their results are right.

use std::collections::BTreeSet;

use crate::support::*;

pub fn gfx900(stack: Stack) -> Case {
    Case::new(stack).on("gfx900").computing()
}

/// Runs `rocblas-bench` on seeded odd sizes and every transpose, traced, and checks its norm error.
pub fn verify_sgemms(case: &Case) {
    let mut random = fastrand::Rng::with_seed(9);
    for index in 0..if is_full() { 24 } else { 4 } {
        let [m, n, k] = [(); 3].map(|()| random.u32(1..70) * 2 + 1);
        let [a, b] = [index & 1, index >> 1 & 1].map(|bit| ["N", "T"][bit]);
        let line = format!(
            "rocblas-bench -f gemm -r f32_r -v 1 -i 1 -j 0 --beta 0.5 -m {m} -n {n} -k {k} --transposeA {a} --transposeB {b}"
        );
        let out = case.record("--append", &line).ok().out;
        let figures = out
            .lines()
            .rfind(|line| line.matches(',').count() > 5)
            .unwrap();
        let error: f64 = figures
            .trim_end_matches([',', ' '])
            .rsplit(',')
            .next()
            .unwrap()
            .trim()
            .parse()
            .unwrap();
        assert!(out.contains("norm_error") && error < 1e-5, "{line}:\n{out}");
    }
    case.check().ok();
}

#[test]
fn the_examples_get_right_results_traced_and_untraced() {
    for stack in STACKS {
        for example in [
            "@vector_add.hip",
            "@histogram.hip",
            "@hsa_dispatch.cpp @hsa_kernels.cl",
        ] {
            let case = gfx900(stack);
            case.untraced(example).ok();
            case.record("", example).ok().never_says("ran no kernel");
            case.launches_as_logged();
            case.assert_same_dispatches();
        }
    }
}

#[test]
fn timing_only_computes_nothing_and_other_targets_say_so() {
    gfx900(B)
        .record("--timing-only", "@vector_add.hip")
        .code(1)
        .says("sums are wrong");
    Case::new(B)
        .computing()
        .record("", "@vector_add.hip")
        .code(1)
        .says("gfx90a ran no kernel");
}

#[test]
fn amds_assembly_kernels_multiply_rightly() {
    let case = gfx900(B);
    verify_sgemms(&case);
    assert!(
        case.rows("kernels")
            .iter()
            .any(|row| row["symbol"].as_str().unwrap().contains("ISA900"))
    );
}

#[test]
fn an_unknown_instruction_stops_the_run() {
    let ran = gfx900(B).record("", "@misbehaving.hip unknown");
    assert!(!ran.status.success());
    ran.says("unknown_instruction")
        .says("at offset 0x")
        .says("FFFFFFFF");
}

#[test]
fn a_stray_access_is_a_memory_fault() {
    let case = gfx900(B);
    assert!(
        !case
            .record("", "@misbehaving.hip stray")
            .says("Memory access fault")
            .status
            .success()
    );
    case.hsatap("summary t")
        .ok()
        .says("stray_store")
        .says("freed");
}

#[test]
fn the_decoder_agrees_with_llvm_objdump() {
    let (case, mut names) = (Case::new(B), BTreeSet::new());
    let files = if is_full() {
        "*Type_SS_*gfx900.*co"
    } else {
        "*Type_SS_*Ailk_Bljk*gfx900.*co"
    };
    let script = format!(
        "sh -c 'for file in $(find /usr/lib -name \"{files}\"); do $(ls /usr/bin/llvm-objdump-* | head -1) -d --mcpu=gfx900 $file; done | sed \"s|// *[0-9A-F]*:|:|\" | sort -u'"
    );
    for line in case
        .run(&script)
        .ok()
        .out
        .lines()
        .filter(|line| line.starts_with('\t'))
    {
        let Some((text, encoding)) = line.rsplit_once(": ") else {
            continue;
        };
        let words: Vec<u32> = encoding
            .split(' ')
            .map_while(|word| u32::from_str_radix(word, 16).ok())
            .collect();
        let decoded =
            hsatap_gfx900::decode([words[0], words.get(1).copied().unwrap_or(0)]).expect(line);
        let mut parts = text
            .split([' ', '\t', ',', '|', '-', '(', ')'])
            .filter(|part| !part.is_empty());
        let name = parts.next().unwrap();
        let name = ["_e32", "_e64", "_sdwa", "_dpp"]
            .iter()
            .fold(name, |name, ending| name.trim_end_matches(ending));
        let register = |part: &str| {
            part.strip_prefix('v')?
                .trim_start_matches('[')
                .split(':')
                .next()?
                .parse()
                .ok()
        };
        let registers: Vec<u16> = parts.filter_map(register).collect();
        assert_eq!(
            (&*decoded.name, decoded.len, decoded.vector_registers),
            (name, 4 * words.len() as u64, registers),
            "{line}"
        );
        names.insert(name.to_string());
    }
    assert!(names.len() > 90, "only {} opcodes", names.len());
}
