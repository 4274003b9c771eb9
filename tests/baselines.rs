//! `import`, which makes a trace of rocprofv3's files, and `diff`, which compares two traces.

use std::fs;

use crate::support::*;

const HEADER: &str = "Kind,Agent_Id,Queue_Id,Thread_Id,Kernel_Name,Correlation_Id,\
                      Start_Timestamp,End_Timestamp,\
                      Workgroup_Size_X,Workgroup_Size_Y,Workgroup_Size_Z,\
                      Grid_Size_X,Grid_Size_Y,Grid_Size_Z";
/// The first time in a sheet. It has more digits than a spreadsheet keeps.
const FIRST_START: u64 = 1_550_151_853_029_637;
const LAUNCHES_OF_EACH: usize = 30;

struct Kernel {
    name: &'static str,
    nanoseconds: u64,
    grid: u32,
}

fn kernel(name: &'static str, nanoseconds: u64) -> Kernel {
    Kernel {
        name,
        nanoseconds,
        grid: 64,
    }
}

/// A kernel trace as rocprofv3 writes it, with up to 2% of noise in the durations.
fn kernel_sheet(seed: u64, kernels: &[Kernel]) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut text = format!("{HEADER}\n");
    let mut start = FIRST_START;

    let launches = kernels.iter().flat_map(|kernel| [kernel; LAUNCHES_OF_EACH]);
    for (id, kernel) in (1..).zip(launches) {
        let Kernel { name, grid, .. } = kernel;
        let end = start + kernel.nanoseconds + random.u64(..kernel.nanoseconds / 50);
        text += &format!("KERNEL_DISPATCH,Agent 1,1,7,{name},{id},{start},{end},");
        text += &format!("64,1,1,{grid},1,1\n");
        start = end + 1000;
    }
    text
}

/// Saves a sheet as `NAME.csv`, and imports it as the trace `NAME`.
fn import(case: &Case, name: &str, sheet: &str) -> Ran {
    fs::write(case.path(&format!("{name}.csv")), sheet).unwrap();
    case.hsatap(&format!("import {name}.csv -o {name}"))
}

fn json_rows(case: &Case, command: &str) -> Vec<Value> {
    case.hsatap(&format!("{command} --format json")).ok().rows()
}

/// A sheet with each line made anew from its cells, and with the line ends of Windows.
fn with_lines(sheet: &str, make_line: fn(Vec<&str>) -> String) -> String {
    let mut rewritten = String::new();
    for line in sheet.lines() {
        rewritten += &make_line(line.split(',').collect());
        rewritten += "\r\n";
    }
    rewritten
}

#[test]
fn diff_tells_change_from_noise_and_gives_the_reason() {
    let before = [
        kernel("same", 9000),
        kernel("worse|<b>", 9000),
        kernel("better", 9000),
        kernel("old", 9000),
    ];
    let after = [
        kernel("same", 9000),
        Kernel {
            grid: 128,
            ..kernel("worse|<b>", 10_800)
        },
        kernel("better", 6000),
        kernel("young", 9000),
    ];
    let case = Case::new(ROCM_6_4);
    import(&case, "a", &kernel_sheet(1, &before)).ok();
    import(&case, "b", &kernel_sheet(2, &after)).ok();

    let rows = json_rows(&case, "diff a b");
    let row_of = |name| named(&rows, name)[0];
    assert_eq!(row_of("same")["verdict"], "within noise");
    assert_eq!(row_of("worse|<b>")["verdict"], "slower");
    assert_eq!(row_of("better")["verdict"], "faster");
    assert_eq!(row_of("old")["verdict"], "gone");
    assert_eq!(row_of("young")["verdict"], "new");
    let slower = row_of("worse|<b>").to_string();
    assert!(slower.contains("grid of workgroups 1 -> 2"), "{slower}");

    // The name must not end its cell of the table, or be read as HTML.
    case.hsatap("diff a b --fail-above 10 --format markdown")
        .code(1)
        .says("` worse\\|<b> `");
    case.hsatap("diff a b --fail-above 30%").ok();
    case.hsatap("diff a a --fail-above 0").ok();
}

#[test]
fn diff_matches_a_gemm_by_its_problem_when_its_kernel_changes() {
    let case = Case::new(ROCM_6_4);
    let program = "rocblas-bench -f gemm -r f32_r -m 300 -n 200 -k 64 -i 20";
    for flags in [
        "-o a --virtual-gpu=gfx90a --kernel-time 100us",
        "-o b --virtual-gpu=gfx900 --kernel-time 150us",
    ] {
        case.run(&format!("hsatap record {flags} -- {program}"))
            .ok();
    }

    case.hsatap("diff a b --skip 2 --fail-above 20")
        .code(1)
        .says("300x200x64")
        .says("other kernel");
}

#[test]
fn a_csv_saved_again_by_a_spreadsheet_gives_the_same_trace() {
    let case = Case::new(ROCM_6_4);
    let plain = kernel_sheet(3, &[kernel("first", 9000), kernel("second", 700)]);
    import(&case, "plain", &plain).ok();
    let expected = json_rows(&case, "launches plain");
    assert_eq!(expected.len(), 2 * LAUNCHES_OF_EACH);

    let quoted = with_lines(&plain, |cells| format!("\"{}\"", cells.join("\";\"")));
    let reversed = with_lines(&plain, |mut cells| {
        cells.reverse();
        cells.join("\t")
    });
    let with_guid = plain
        .replace("Kind,", "Guid,Kind,")
        .replace("KERNEL_", "00-ab,KERNEL_");
    for (name, sheet) in [
        ("byte_order_mark", format!("\u{feff}{quoted}")),
        ("reversed", reversed),
        ("upper_case", plain.replace(HEADER, &HEADER.to_uppercase())),
        ("extra_column", with_guid),
    ] {
        import(&case, name, &sheet).ok();
        let launches = json_rows(&case, &format!("launches {name}"));
        assert_eq!(launches, expected, "{name}");
    }

    run(case.host("gzip").arg("plain.csv")).ok();
    case.hsatap("import plain.csv.gz -o compressed").ok();
    assert_eq!(json_rows(&case, "launches compressed"), expected);
}

#[test]
fn a_csv_with_rounded_times_or_other_columns_is_refused() {
    let case = Case::new(ROCM_6_4);
    let plain = kernel_sheet(3, &[kernel("first", 9000)]);
    let rounded = plain.replace(&FIRST_START.to_string(), "1.55015E+15");

    import(&case, "rounded", &rounded)
        .code(2)
        .says("rounded.csv")
        .says("scientific notation");
    assert!(!case.path("rounded").exists());

    import(&case, "other", "a,b\n1,2\n")
        .code(2)
        .says("other.csv");
}

#[test]
fn markers_keep_their_quotes_and_gpus_their_numbers() {
    const CALL_HEADER: &str =
        "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp";
    let case = Case::new(ROCM_6_4);
    fs::create_dir(case.path("old")).unwrap();
    let save = |name: &str, lines: &[&str]| {
        let path = case.path(&format!("old/7_{name}.csv"));
        fs::write(path, lines.join("\n") + "\n").unwrap();
    };

    // rocprofv3 does not escape the quotes in a marker's message.
    let marker = r#""MARKER_CORE_API","say "hi", ok",7,7,1,11,23"#;
    save("marker_api_trace", &[CALL_HEADER, marker]);
    let call = "00-ab,HIP_RUNTIME_API_EXT,hipFree,7,7,2,31,37";
    save("regions_trace", &[&format!("Guid,{CALL_HEADER}"), call]);
    // The kernels name their GPUs by place among the GPUs, and the agents are listed by node.
    let on_first_gpu = "K,GPU 0,1,7,a,3,41,43,1,1,1,1,1,1";
    let on_second_gpu = "K,GPU 1,2,7,b,4,47,53,1,1,1,1,1,1";
    save("kernel_trace", &[HEADER, on_first_gpu, on_second_gpu]);
    let agents = [
        "Node_Id,Agent_Type,Name",
        "0,CPU,x",
        "1,GPU,gfx90a",
        "2,GPU,gfx942",
    ];
    save("agent_info", &agents);
    case.hsatap("import old -o t").ok();

    assert_eq!(case.summary()["ranges"][0]["name"], r#"say "hi", ok"#);
    assert_eq!(case.count("hipFree"), 1);
    let launches = case.rows("launches");
    let gpus: Vec<i64> = launches.iter().map(|row| int(&row["gpu"])).collect();
    assert_eq!(gpus, [0, 1]);
}

#[test]
fn a_run_that_was_saved_in_both_formats_counts_once() {
    let call = json!({
        "kind": 0,
        "operation": 0,
        "thread_id": 7,
        "correlation_id": {"internal": 1},
        "start_timestamp": 31,
        "end_timestamp": 37,
    });
    let results = json!({"rocprofiler-sdk-tool": [{
        "strings": {"buffer_records": [{"operations": ["hipFree"]}]},
        "buffer_records": {"hip_api": [call]},
    }]});
    let sheet = "Domain,Function,Process_Id,Thread_Id,Start_Timestamp,End_Timestamp\n\
                 HIP_RUNTIME_API,hipFree,7,7,31,37\n";
    let case = Case::new(ROCM_6_4);
    fs::write(case.path("7_results.json"), results.to_string()).unwrap();
    fs::write(case.path("7_hip_api_trace.csv"), sheet).unwrap();

    case.hsatap("import . -o t")
        .ok()
        .says("a JSON file holds the same run");
    assert_eq!(case.count("hipFree"), 1);
}

#[test]
fn runs_on_real_gpus_import_whole() {
    let Some(folder) = data("rocprofv3") else {
        return;
    };
    let assert_imports = |files: &[&str], launches: u64| {
        let case = Case::new(ROCM_6_4);
        let paths = files.iter().map(|file| folder.join(file));
        run(case.host(HSATAP).args(["import", "-o", "t"]).args(paths)).ok();

        assert_eq!(case.summary()["launches"], launches);
        case.hsatap("diff t t --fail-above 0").ok();
        case.hsatap("report t -o report.html").ok();
    };

    assert_imports(&["rocprofv3_mi350x_results.json.gz"], 43_915);
    let sheets = ["decode_kernel_trace.csv", "decode_hip_api_trace.csv"];
    assert_imports(&sheets, 144);
}

#[test]
fn each_kind_of_real_sheet_gives_an_event_for_each_row() {
    let Some(folder) = data("rocprofv3") else {
        return;
    };
    for (name, listing) in [
        ("kernel_trace", "launches"),
        ("hip_trace", "calls"),
        ("hsa_api_trace", "calls"),
        ("memory_copy_trace", "copies"),
        ("marker_api_trace", "ranges"),
    ] {
        let case = Case::new(ROCM_6_4);
        let file = folder.join(name).with_extension("csv");
        run(case.host(HSATAP).args(["import", "-o", "t"]).arg(&file)).ok();

        let rows = fs::read_to_string(file).unwrap().lines().skip(1).count();
        assert_eq!(case.rows(listing).len(), rows, "{name}");
    }
}
