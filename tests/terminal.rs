//! What people see: widths, colours, chosen columns and rows, and help.

use crate::support::*;

const ESCAPE: char = '\x1b';

fn recorded() -> Case {
    let case = Case::new(ROCM_7_2);
    let gemm = "rocblas-bench -f gemm -r f32_r -m 300 -n 200 -k 64 -i 5";
    case.record("--kernel-args all --stacks", gemm).ok();
    case
}

/// What a command prints on a terminal of some width.
fn on_terminal(case: &Case, settings: &str, columns: usize, command: &str) -> String {
    let line = format!("stty cols {columns} rows 50; {settings} {HSATAP} {command} 2>/dev/null");
    let mut script = case.host("script");
    script.args(["-qec", &line, "/dev/null"]);
    script.env("TERM", "xterm").env_remove("NO_COLOR");
    run(&mut script).ok().out
}

/// A line may be longer if it is a command to paste, or is one word such as a path.
#[track_caller]
fn assert_fits(text: &str, width: usize) {
    for line in text.lines().map(str::trim_end) {
        let is_whole = line.contains("repeat: ") || line.starts_with("   hsatap ");
        let has_long_word = line
            .split(' ')
            .any(|word| word.len() > width - 12 && word.contains('/'));
        assert!(
            line.chars().count() <= width || is_whole || has_long_word,
            "{line}"
        );
    }
}

#[test]
fn tables_fit_and_only_a_terminal_has_colours() {
    let case = recorded();
    let commands = [
        "summary t",
        "calls t",
        "launches t",
        "kernels t",
        "copies t",
        "gemms t",
        "check t",
        "diff t t",
        "objects t",
        "objects --kernels t",
        "sql t 'SELECT * FROM gemms'",
    ];
    for command in commands {
        let in_pipe = case.hsatap(command).ok().out;
        assert_fits(&in_pipe, 100);
        assert!(!in_pipe.contains(ESCAPE), "{command}");

        let plain = on_terminal(&case, "NO_COLOR=1", 72, command);
        assert_fits(&plain, 72);
        assert!(!plain.contains(ESCAPE), "{command}");
    }
    assert!(on_terminal(&case, "", 72, "summary t").contains(ESCAPE));

    let symbol = case.rows("gemms")[0]["symbol"]
        .as_str()
        .unwrap()
        .to_string();
    assert!(symbol.len() > 200);
    case.hsatap("gemms t --columns symbol").never_says(&symbol);
    case.hsatap("gemms t --columns symbol --wide").says(&symbol);
    case.hsatap("gemms t --format csv").says(&symbol);
}

#[test]
fn columns_rows_and_one_call_can_be_chosen() {
    let case = recorded();
    let mut durations = column(&case.rows("calls"), "duration_ns");
    durations.sort_unstable_by(|left, right| right.cmp(left));
    let longest = case.rows("calls --sort -time --limit 3 --columns duration_ns,name");
    assert_eq!(column(&longest, "duration_ns"), durations[..3]);
    assert_eq!(longest[0].as_object().unwrap().len(), 2);

    let table = case.hsatap("calls t --columns ID,api --limit 2").ok().out;
    assert_eq!(table.lines().count(), 3);
    assert!(table.starts_with("ID  api\n"), "{table}");
    let refused = case.hsatap("kernels t --sort speed").code(2);
    refused.says("no column `speed`").says("median_ns");

    let launch = case.rows("launches --name Cijk").remove(0);
    let id = &launch["call"];
    let page = case.hsatap(&format!("calls t --id {id}")).ok();
    let page = page.says("hsa_signal_store_screlease(").says("librocblas");
    page.says(launch["symbol"].as_str().unwrap());
    let family = case.rows(&format!("calls --id {id}"));
    assert_eq!(&family[0]["id"], id);
    assert!(family[1..].iter().all(|call| &call["parent"] == id));
    case.hsatap("calls t --id 999999999999999")
        .code(2)
        .says("no call");
}

#[test]
fn help_says_what_each_column_means() {
    let case = Case::new(ROCM_7_2);
    let commands = [
        "summary",
        "calls",
        "launches",
        "kernels",
        "copies",
        "ranges",
        "gemms",
        "objects",
        "diff",
        "tensile list",
        "tensile check",
    ];
    for command in commands {
        let help = case.hsatap(&format!("{command} --help")).ok().out;
        let (_, columns) = help.split_once("Print help").unwrap();
        let is_heading =
            |line: &&str| line.len() > 3 && line.as_bytes()[..3].trim_ascii().len() == 1;
        let items = Vec::from_iter(columns.lines().filter(is_heading));
        assert!(items.len() >= 3, "{help}");
        for item in items {
            let meaning = item.get(24..).unwrap_or_default();
            assert!(meaning.starts_with(char::is_uppercase), "{command}: {item}");
        }
    }
}
