//! The command's messages, exit statuses and formats.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::*;

#[test]
fn each_mistake_gets_a_message_that_names_its_cause() {
    let case = Case::new(C);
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
        .says("no HSA, HIP or ROCTx function matches `cudaMalloc`");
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
    let case = Case::new(C);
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
fn listings_have_their_keys_filters_and_formats() {
    let case = Case::new(C);
    case.record("", "@streams.cpp").ok();
    for (listing, keys) in [
        (
            "calls",
            "pid tid id parent api name start_ns end_ns args result",
        ),
        (
            "launches",
            "pid gpu queue stream call symbol name grid workgroup lds scratch start_ns end_ns object args",
        ),
        (
            "kernels",
            "symbol name calls total_ns median_ns vgprs sgprs lds scratch object",
        ),
        ("copies", "pid direction bytes start_ns end_ns call"),
        ("objects --kernels", "file target symbol name"),
    ] {
        let (rows, csv) = (
            case.rows(listing),
            case.hsatap(&format!("{listing} t --format csv")).ok().out,
        );
        assert!(
            keys.split(' ').all(|key| rows[0].get(key).is_some()),
            "{listing}"
        );
        assert!(
            csv.starts_with(&keys.replace(' ', ","))
                && csv::Reader::from_reader(csv.as_bytes())
                    .records()
                    .flatten()
                    .count()
                    == rows.len()
        );
    }
    let calls = case.rows("calls");
    let (start, tid) = (
        int(&named(&calls, "hipMalloc")[0]["start_ns"]),
        int(&calls[0]["tid"]),
    );
    assert!(
        calls
            .iter()
            .filter(|call| call["tid"] == tid)
            .is_sorted_by_key(|call| int(&call["start_ns"]))
    );
    assert_eq!(
        case.rows(&format!(
            "calls --from @{start} --until @{start} --tid {tid}"
        ))[0]["name"],
        "hipMalloc"
    );
    assert!(case.rows("calls --from 1h").is_empty() && case.rows("calls --tid 1").is_empty());
    assert_eq!(case.rows("calls --name 'hipEvent*te'").len(), 2);
    case.hsatap("calls t --pid 1")
        .code(2)
        .says("no process has that PID");
    for format in ["table", "csv", "json"] {
        let ran = run(case.host("bash").args([
            "-o",
            "pipefail",
            "-c",
            &format!("{HSATAP} calls t --format {format} | head -1"),
        ]))
        .ok();
        assert_eq!(ran.err, "");
    }
}

#[test]
fn libraries_are_unpacked_only_where_nobody_else_can_write() {
    let case = Case::new(C);
    fs::create_dir(case.path("open")).unwrap();
    fs::set_permissions(case.path("open"), fs::Permissions::from_mode(0o777)).unwrap();
    let path_with = |cache: &str| {
        run(case
            .host(HSATAP)
            .arg("lib-path")
            .env("XDG_CACHE_HOME", case.path(cache)))
        .ok()
        .out
        .trim()
        .to_string()
    };
    assert!(!path_with("open").contains("/open/") && !path_with("with space").contains(' '));
    let path = path_with("own");
    let bytes = fs::read(&path).unwrap();
    fs::write(&path, "replaced").unwrap();
    assert!(path.contains("/own/") && fs::read(path_with("own")).unwrap() == bytes);
}

#[test]
fn completions_and_the_man_page_cover_the_commands() {
    let case = Case::new(C);
    for words in [
        "completions bash",
        "completions zsh",
        "completions fish",
        "man",
    ] {
        case.hsatap(words).ok().says("gemms").says("keep");
    }
}
