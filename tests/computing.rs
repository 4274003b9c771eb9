//! The virtual gfx900 runs kernels, and their results are right.

use std::collections::BTreeSet;

use crate::support::*;

pub fn gfx900(stack: Stack) -> Case {
    Case::new(stack).on("gfx900").computing()
}

/// The error of a product against the CPU's, which is the last figure that `rocblas-bench` prints.
pub fn norm_error(printed: &str) -> f64 {
    let (_, after_heading) = printed.rsplit_once("norm_error").unwrap();
    let figures = after_heading.lines().nth(1).unwrap();
    let (_, last) = figures
        .trim_end_matches([',', ' '])
        .rsplit_once(',')
        .unwrap();
    last.trim().parse().unwrap()
}

/// Runs `rocblas-bench` on seeded odd sizes and every transpose, traced, and checks its products.
pub fn verify_sgemms(case: &Case) {
    let mut random = fastrand::Rng::with_seed(9);
    let transposes = [["N", "N"], ["T", "N"], ["N", "T"], ["T", "T"]];
    let repeats = if is_full() { 6 } else { 1 };
    for [a, b] in transposes.repeat(repeats) {
        let [m, n, k] = std::array::from_fn(|_| random.u32(1..70) * 2 + 1);
        let line = format!(
            "rocblas-bench -f gemm -r f32_r -v 1 -i 1 -j 0 --beta 0.5 -m {m} -n {n} -k {k} \
             --transposeA {a} --transposeB {b}"
        );
        let printed = case.record("--append", &line).ok().out;
        assert!(norm_error(&printed) < 1e-5, "{line}:\n{printed}");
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
    let timed = gfx900(ROCM_6_4).record("--timing-only", "@vector_add.hip");
    timed.code(1).says("sums are wrong");

    let other_target = Case::new(ROCM_6_4).computing();
    let ran = other_target.record("", "@vector_add.hip");
    ran.code(1).says("gfx90a ran no kernel");
}

#[test]
fn amds_assembly_kernels_multiply_rightly() {
    let case = gfx900(ROCM_6_4);
    verify_sgemms(&case);
    let is_assembly = |row: &Value| row["symbol"].as_str().unwrap().contains("ISA900");
    assert!(case.rows("kernels").iter().any(is_assembly));
}

#[test]
fn an_unknown_instruction_stops_the_run() {
    let ran = gfx900(ROCM_6_4).record("", "@misbehaving.hip unknown");
    assert!(!ran.status.success());
    ran.says("unknown_instruction")
        .says("at offset 0x")
        .says("FFFFFFFF");
}

#[test]
fn a_stray_access_is_a_memory_fault() {
    let case = gfx900(ROCM_6_4);
    let ran = case.record("", "@misbehaving.hip stray");
    assert!(!ran.status.success());
    ran.says("Memory access fault");
    let summary = case.hsatap("summary t").ok();
    summary.says("stray_store").says("freed");
}

/// One instruction, as `llvm-objdump` shows it.
struct Disassembled<'a> {
    /// It is without the suffix for its encoding.
    name: &'a str,
    words: Vec<u32>,
    /// The first number of each range of vector registers.
    vector_registers: Vec<u16>,
}

impl<'a> Disassembled<'a> {
    /// Parses a line such as `\tv_mov_b32_e32 v1, v[2:3] : 7E020302`.
    fn parse(line: &'a str) -> Option<Self> {
        let (text, encoding) = line.strip_prefix('\t')?.rsplit_once(": ")?;
        let parse_word = |word| u32::from_str_radix(word, 16).ok();
        let first_register = |operand: &str| {
            let range = operand.strip_prefix('v')?.trim_start_matches('[');
            range.split(':').next()?.parse().ok()
        };

        let parts = text.split([' ', '\t', ',', '|', '-', '(', ')']);
        let mut parts = parts.filter(|part| !part.is_empty());
        let mut name = parts.next()?;
        for suffix in ["_e32", "_e64", "_sdwa", "_dpp"] {
            name = name.trim_end_matches(suffix);
        }
        Some(Self {
            name,
            words: encoding.split(' ').map_while(parse_word).collect(),
            vector_registers: parts.filter_map(first_register).collect(),
        })
    }
}

#[test]
fn the_decoder_agrees_with_llvm_objdump() {
    let files = if is_full() {
        "*Type_SS_*gfx900.*co"
    } else {
        "*Type_SS_*Ailk_Bljk*gfx900.*co"
    };
    // Without their addresses, most lines are repeats.
    let script = format!(
        r#"objdump=$(ls /usr/bin/llvm-objdump-* | head -1)
        for file in $(find /usr/lib -name "{files}"); do $objdump -d --mcpu=gfx900 $file; done |
            sed "s|// *[0-9A-F]*:|:|" | sort -u"#
    );
    let listing = Case::new(ROCM_6_4).run(&format!("sh -c '{script}'")).ok();

    let mut names = BTreeSet::new();
    for line in listing.out.lines() {
        let Some(expected) = Disassembled::parse(line) else {
            continue;
        };
        let second_word = expected.words.get(1).copied().unwrap_or(0);
        let decoded = hsatap_gfx900::decode([expected.words[0], second_word]).expect(line);
        assert_eq!(decoded.name, expected.name, "{line}");
        assert_eq!(decoded.len, 4 * expected.words.len() as u64, "{line}");
        assert_eq!(
            decoded.vector_registers, expected.vector_registers,
            "{line}"
        );
        names.insert(expected.name);
    }
    assert!(names.len() > 90, "only {} opcodes", names.len());
}
