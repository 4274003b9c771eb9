//! Who held the memory.

use crate::support::*;

const MIB: i64 = 1 << 20;

fn line_of_mark(mark: &str) -> String {
    let source = include_str!("programs/hoard.cpp");
    let index = source.lines().position(|line| line.ends_with(mark));
    format!("hoard.cpp:{}", index.unwrap() + 1)
}

fn kinds_and_sizes(rows: &[Value]) -> Vec<String> {
    let describe = |row: &Value| {
        let kind = row["kind"].as_str().unwrap();
        format!("{kind} {} on {}", int(&row["bytes"]) / MIB, row["gpu"])
    };
    rows.iter().map(describe).collect()
}

#[test]
fn each_kind_is_listed_at_the_peak_the_end_and_a_failure() {
    for stack in [ROCM_6_4, ROCM_7_2] {
        let case = Case::new(stack);
        case.record("--stacks --gpu-count 2", "@hoard.cpp").ok();

        let mut expected = vec![
            "device 64 on 0",
            "device 64 on 0",
            "device 64 on 0",
            "pool 5 on 0",
            "device 100 on 1",
            "pinned 3 on null",
            "managed 2 on null",
        ];
        let peak = case.rows("memory");
        assert_eq!(kinds_and_sizes(&peak), expected);
        assert_eq!(peak[0]["range"], "load");
        assert!(int(&peak[0]["end_ns"]) > int(&peak[4]["end_ns"]));
        assert_eq!(peak[4]["age_ns"], 0);

        expected.remove(4);
        assert_eq!(kinds_and_sizes(&case.rows("memory --at oom")), expected);
        let left = case.rows("memory --at end");
        assert_eq!(kinds_and_sizes(&left), ["pinned 3 on null"]);
        assert_eq!(left[0]["end_ns"], Value::Null);
        let early = case.rows(&format!("memory --at @{}", peak[1]["start_ns"]));
        assert_eq!(early.len(), 2);

        let weights = line_of_mark("// weights");
        for by in ["line", "stack"] {
            let largest = &case.rows(&format!("memory --by {by}"))[0];
            assert!(largest["place"].as_str().unwrap().ends_with(&weights));
            assert_eq!(largest["bytes"], 192 * MIB);
        }
        // `hipHostMalloc` is a template in HIP's header.
        case.hsatap("memory t --by line --wide")
            .never_says("hip_runtime_api.h");
        case.hsatap("summary t --wide")
            .ok()
            .says("ran out of memory in 1 call")
            .says("hipMalloc was refused 40.0 GiB")
            .says(&line_of_mark("// refused"))
            .says("192 MiB in 3 allocations, 03:00.0: load_layer()");
    }
}

#[test]
fn memory_that_is_mapped_twice_counts_once() {
    let case = Case::new(ROCM_7_2);
    case.record("", "@pools.cpp mapped").ok();
    let last_mapping = &case.rows("calls --name hipMemMap")[1];
    let at = format!("--at @{}", last_mapping["end_ns"]);
    let rows = case.rows(&format!("memory {at}"));
    assert_eq!(kinds_and_sizes(&rows), ["virtual 2 on 0", "virtual 2 on 0"]);
    let table = case.hsatap(&format!("memory t {at}")).ok();
    table.says("held 2.00 MiB in 2 allocations");

    let never = case.hsatap("memory t --at oom").code(2);
    never.says("no call on record ran out of memory");
    let unreadable = case.hsatap("memory t --at noon").code(2);
    unreadable.says("give peak, end, oom or a time");
}
