//! `import` and `diff`.

use std::fs;

use crate::support::*;

const HEADER: &str = "Kind,Agent_Id,Queue_Id,Thread_Id,Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp,Workgroup_Size_X,Workgroup_Size_Y,Workgroup_Size_Z,Grid_Size_X,Grid_Size_Y,Grid_Size_Z";

/// A kernel trace in which each kernel runs 30 times, with 2% of noise.
fn table(seed: u64, kernels: &[(&str, u64, u32)]) -> String {
    let (mut random, mut now, mut text) = (
        fastrand::Rng::with_seed(seed),
        1_550_151_853_029_637u64,
        format!("{HEADER}\n"),
    );
    for (id, (name, time, grid)) in kernels.iter().flat_map(|kernel| [kernel; 30]).enumerate() {
        let end = now + time + random.u64(..time / 50);
        text += &format!(
            "KERNEL_DISPATCH,Agent 1,1,7,{name},{},{now},{end},64,1,1,{grid},1,1\n",
            id + 1
        );
        now = end + 1000;
    }
    text
}

fn import(case: &Case, name: &str, text: impl AsRef<[u8]>) -> Ran {
    fs::write(case.path(&format!("{name}.csv")), text).unwrap();
    case.hsatap(&format!("import {name}.csv -o {name}"))
}

#[test]
fn diff_tells_change_from_noise_and_gives_the_reason() {
    let case = Case::new(B);
    import(
        &case,
        "a",
        table(
            1,
            &[
                ("same", 9000, 64),
                ("worse|<b>", 9000, 64),
                ("better", 9000, 64),
                ("old", 9000, 64),
            ],
        ),
    )
    .ok();
    import(
        &case,
        "b",
        table(
            2,
            &[
                ("same", 9000, 64),
                ("worse|<b>", 10800, 128),
                ("better", 6000, 64),
                ("young", 9000, 64),
            ],
        ),
    )
    .ok();
    let rows = case.hsatap("diff a b --format json").ok().rows();
    let verdicts = ["same", "worse|<b>", "better", "old", "young"]
        .map(|name| named(&rows, name)[0]["verdict"].clone());
    assert_eq!(
        json!(verdicts),
        json!(["within noise", "slower", "faster", "gone", "new"])
    );
    assert!(named(&rows, "worse|<b>")[0].to_string().contains("grid"));
    case.hsatap("diff a b --fail-above 10 --format markdown")
        .code(1)
        .says("` worse\\|<b> `");
    case.hsatap("diff a b --fail-above 30%").ok();
    case.hsatap("diff a a --fail-above 0").ok();
}

#[test]
fn diff_matches_a_gemm_by_its_problem_when_its_kernel_changes() {
    let case = Case::new(B);
    for (trace, gpu, time) in [("a", "gfx90a", "100us"), ("b", "gfx900", "150us")] {
        case.run(&format!("hsatap record -o {trace} --virtual-gpu={gpu} --kernel-time {time} -- rocblas-bench -f gemm -r f32_r -m 300 -n 200 -k 64 -i 20")).ok();
    }
    case.hsatap("diff a b --skip 2 --fail-above 20")
        .code(1)
        .says("300x200x64")
        .says("other kernel");
}

#[test]
fn a_csv_saved_again_by_a_spreadsheet_gives_the_same_trace() {
    let (case, plain) = (
        Case::new(B),
        table(3, &[("first", 9000, 64), ("second", 700, 256)]),
    );
    let rewrite = |change: fn(Vec<&str>) -> String| {
        plain
            .lines()
            .map(|line| change(line.split(',').collect()) + "\r\n")
            .collect::<String>()
    };
    let forms = [
        plain.clone(),
        format!(
            "\u{feff}{}",
            rewrite(|cells| format!("\"{}\"", cells.join("\";\"")))
        ),
        rewrite(|cells| cells.into_iter().rev().collect::<Vec<_>>().join("\t")),
        plain.replace(HEADER, &HEADER.to_uppercase()),
        plain
            .replace("Kind,", "Guid,Kind,")
            .replace("KERNEL_", "00-ab,KERNEL_"),
    ];
    let launches = |index: usize| {
        case.hsatap(&format!("launches {index} --format json"))
            .ok()
            .rows()
    };
    for (index, form) in forms.iter().enumerate() {
        import(&case, &index.to_string(), form).ok();
        assert!(
            launches(index).len() == 60 && launches(index) == launches(0),
            "form {index}"
        );
    }
    run(case.host("gzip").arg("0.csv")).ok();
    case.hsatap("import 0.csv.gz -o 9").ok();
    assert_eq!(launches(9), launches(0));
    import(
        &case,
        "rounded",
        plain.replace("1550151853029637", "1.55015E+15"),
    )
    .code(2)
    .says("rounded.csv")
    .says("scientific notation");
    import(&case, "other", "a,b\n1,2\n")
        .code(2)
        .says("other.csv");
    assert!(!case.path("rounded").exists());
}

#[test]
fn markers_keep_their_quotes_and_gpus_their_numbers() {
    let case = Case::new(B);
    let files = [
        ("marker_api_trace", "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp\n\"MARKER_CORE_API\",\"say \"hi\", ok\",7,7,1,11,23\n".into()),
        ("regions_trace", "Guid,Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp\n00-ab,HIP_RUNTIME_API_EXT,hipFree,7,7,2,31,37\n".into()),
        ("kernel_trace", format!("{HEADER}\nK,GPU 0,1,7,a,3,41,43,1,1,1,1,1,1\nK,GPU 1,2,7,b,4,47,53,1,1,1,1,1,1\n")),
        ("agent_info", "Node_Id,Agent_Type,Name\n0,CPU,x\n1,GPU,gfx90a\n2,GPU,gfx942\n".into()),
    ];
    fs::create_dir(case.path("old")).unwrap();
    files
        .iter()
        .for_each(|(name, text)| fs::write(case.path(&format!("old/7_{name}.csv")), text).unwrap());
    case.hsatap("import old -o t").ok();
    assert_eq!(
        (&case.summary()["ranges"][0]["name"], case.count("hipFree")),
        (&json!("say \"hi\", ok"), 1)
    );
    assert_eq!(
        Vec::from_iter(case.rows("launches").iter().map(|row| int(&row["gpu"]))),
        [0, 1]
    );
}

#[test]
fn a_run_that_was_saved_in_both_formats_counts_once() {
    let case = Case::new(B);
    let call = json!({"kind": 0, "operation": 0, "thread_id": 7, "correlation_id": {"internal": 1}, "start_timestamp": 31, "end_timestamp": 37});
    let process = json!({"strings": {"buffer_records": [{"operations": ["hipFree"]}]}, "buffer_records": {"hip_api": [call]}});
    fs::write(
        case.path("7_results.json"),
        json!({"rocprofiler-sdk-tool": [process]}).to_string(),
    )
    .unwrap();
    let sheet = "Domain,Function,Process_Id,Thread_Id,Start_Timestamp,End_Timestamp\nHIP_RUNTIME_API,hipFree,7,7,31,37\n";
    fs::write(case.path("7_hip_api_trace.csv"), sheet).unwrap();
    case.hsatap("import . -o t")
        .ok()
        .says("a JSON file holds the same run");
    assert_eq!(case.count("hipFree"), 1);
}

#[test]
fn output_from_real_gpus_imports_whole() {
    let Some(folder) = data("rocprofv3") else {
        return;
    };
    let inputs = [
        (&["rocprofv3_mi350x_results.json.gz"][..], 43_915),
        (
            &["decode_kernel_trace.csv", "decode_hip_api_trace.csv"],
            144,
        ),
    ];
    for (files, launches) in inputs {
        let case = Case::new(B);
        run(case
            .host(HSATAP)
            .args(["import", "-o", "t"])
            .args(files.iter().map(|file| folder.join(file))))
        .ok();
        assert_eq!(case.summary()["launches"], launches);
        case.hsatap("diff t t --fail-above 0").ok();
        case.hsatap("report t -o report.html").ok();
    }
    let case = Case::new(B);
    for name in [
        "kernel_trace",
        "hip_trace",
        "hsa_api_trace",
        "memory_copy_trace",
        "marker_api_trace",
    ] {
        let file = folder.join(name).with_extension("csv");
        case.hsatap(&format!("import {} -o {name}", file.display()))
            .ok();
        let summary = case
            .hsatap(&format!("summary {name} --format json"))
            .ok()
            .rows()
            .remove(0);
        let events: i64 = ["calls", "launches", "copies"]
            .iter()
            .map(|key| int(&summary[key]))
            .sum();
        assert!(
            events >= fs::read_to_string(file).unwrap().lines().count() as i64 - 1,
            "{name}"
        );
    }
}
