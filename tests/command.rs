//! The command's messages, exit statuses and formats.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::*;

#[test]
fn each_mistake_gets_a_message_that_names_its_cause() {
    let case = Case::new(ROCM_7_2);
    fs::create_dir(case.path("mine")).unwrap();
    fs::write(case.path("mine/notes"), "precious").unwrap();
    case.hsatap("record -o t -- no-such-program")
        .code(127)
        .says("cannot run no-such-program: no such program");
    case.hsatap("record -o t -- mine/notes")
        .code(126)
        .says("Permission denied");
    case.hsatap("record -o mine -- true")
        .code(2)
        .says("mine: the folder is not empty and is no trace");
    case.hsatap("record -o mine/notes -- true")
        .code(2)
        .says("mine/notes: it is a file");
    case.hsatap("record -o /proc/t -- true")
        .code(2)
        .says("/proc/t: cannot write a trace there");
    case.hsatap("record --keep-last lots -- true")
        .code(2)
        .says("--keep-last: `lots` is not a size");
    case.hsatap("record --functions cudaMalloc -- true")
        .code(2)
        .says("no HSA, HIP, ROCTx or RCCL function matches `cudaMalloc`");
    case.hsatap("record --virtual-gpu=gfx1 -- true")
        .code(2)
        .says("gfx1201");
    let ran = case
        .hsatap("record -o t -- sh -c 'echo hello; exit 5'")
        .code(5)
        .says("never touched the GPU");
    assert_eq!(ran.out, "hello\n");
    for view in ["summary", "calls", "kernels", "check", "gemms"] {
        case.hsatap(&format!("{view} mine"))
            .code(2)
            .says("mine: not a trace");
        case.hsatap(&format!("{view} nowhere"))
            .code(2)
            .says("nowhere: No such file");
    }
    assert_eq!(
        fs::read_dir(case.path("")).unwrap().count(),
        1,
        "something was left behind"
    );
    assert_eq!(
        fs::read_to_string(case.path("mine/notes")).unwrap(),
        "precious"
    );
}

#[test]
fn an_earlier_trace_is_added_to_only_on_request() {
    let case = Case::new(ROCM_7_2);
    case.record("", "@endings.cpp 1 return")
        .ok()
        .says("1 launch,")
        .says("the trace is complete")
        .says("next: hsatap summary t");
    case.record("", "@endings.cpp 2 return")
        .code(2)
        .says("already holds a trace");
    case.record("--append", "@endings.cpp 4 return")
        .ok()
        .says("5 launches");
    for name in ["hsatap-endings", "hsatap-endings-2"] {
        case.run("hsatap record --virtual-gpu @endings.cpp 1 return")
            .ok()
            .says(&format!("next: hsatap summary {name};"));
    }
}

#[test]
fn listings_have_their_keys_in_csv_and_in_json() {
    let case = Case::new(ROCM_7_2);
    case.record("", "@streams.cpp").ok();
    // Scripts may count columns, so these stay first and in this order.
    let first_columns = [
        (
            "calls",
            "pid,tid,id,parent,api,name,start_ns,end_ns,args,result,",
        ),
        (
            "launches",
            "pid,gpu,queue,stream,call,symbol,name,grid,workgroup,lds,scratch,start_ns,end_ns,object,args,",
        ),
        (
            "kernels",
            "symbol,name,calls,total_ns,median_ns,vgprs,sgprs,lds,scratch,object,",
        ),
        ("copies", "pid,direction,bytes,start_ns,end_ns,call,"),
        ("objects --kernels", "file,target,symbol,name,"),
    ];
    for (listing, columns) in first_columns {
        let csv = case.hsatap(&format!("{listing} t --format csv")).ok().out;
        assert!(csv.starts_with(columns), "{listing}");

        let rows = case.rows(listing);
        let mut reader = csv::Reader::from_reader(csv.as_bytes());
        let keys = rows[0].as_object().unwrap().keys().map(String::as_str);
        assert_eq!(
            BTreeSet::from_iter(keys),
            BTreeSet::from_iter(reader.headers().unwrap())
        );
        assert_eq!(
            reader.records().map(Result::unwrap).count(),
            rows.len(),
            "{listing}"
        );
    }
}

#[test]
fn calls_are_in_order_and_can_be_filtered() {
    let case = Case::new(ROCM_7_2);
    case.record("", "@streams.cpp").ok();
    let calls = case.rows("calls");
    let tid = int(&calls[0]["tid"]);
    let of_first_thread = calls.iter().filter(|call| call["tid"] == tid);
    assert!(of_first_thread.is_sorted_by_key(|call| int(&call["start_ns"])));

    let allocation = named(&calls, "hipMalloc")[0];
    let start = int(&allocation["start_ns"]);
    let at_that_moment = case.rows(&format!(
        "calls --from @{start} --until @{start} --tid {tid}"
    ));
    assert_eq!(at_that_moment[0], *allocation);

    assert_eq!(case.rows("calls --from 1h").len(), 0);
    assert_eq!(case.rows("calls --tid 1").len(), 0);
    assert_eq!(case.rows("calls --name 'hipEvent*te'").len(), 2);
    case.hsatap("calls t --pid 1")
        .code(2)
        .says("no process has that PID");
}

#[test]
fn a_reader_that_stops_early_is_no_error() {
    let case = Case::new(ROCM_7_2);
    // The listing is longer than a pipe holds, so `head` is sure to end before it does.
    case.record("", "@many_calls.cpp 1 20000").ok();
    for format in ["table", "csv", "json"] {
        let pipeline = format!("{HSATAP} calls t --format {format} | head -1");
        let ran = run(case.host("bash").args(["-o", "pipefail", "-c", &pipeline])).ok();
        assert_eq!(ran.err, "", "{format}");
    }
}

#[test]
fn libraries_are_unpacked_only_where_nobody_else_can_write() {
    let case = Case::new(ROCM_7_2);
    fs::create_dir(case.path("open")).unwrap();
    fs::set_permissions(case.path("open"), fs::Permissions::from_mode(0o777)).unwrap();
    let path_with_cache = |cache: &str| {
        let mut command = case.host(HSATAP);
        command
            .arg("lib-path")
            .env("XDG_CACHE_HOME", case.path(cache));
        run(&mut command).ok().out.trim().to_string()
    };
    assert!(!path_with_cache("open").contains("/open/"));
    // LD_PRELOAD would split such a path.
    assert!(!path_with_cache("with space").contains(' '));

    let path = path_with_cache("own");
    assert!(path.contains("/own/"), "{path}");
    let bytes = fs::read(&path).unwrap();
    fs::write(&path, "replaced").unwrap();
    assert!(fs::read(path_with_cache("own")).unwrap() == bytes);
}

#[test]
fn completions_and_the_man_page_cover_the_commands() {
    let case = Case::new(ROCM_7_2);
    for words in [
        "completions bash",
        "completions zsh",
        "completions fish",
        "man",
    ] {
        case.hsatap(words)
            .ok()
            .says("gemms")
            .says("copies")
            .says("keep");
    }
}
