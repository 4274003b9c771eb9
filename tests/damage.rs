//! Old, cut and corrupt traces.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use hsatap_analysis::filter::Filter;
use hsatap_analysis::listing::{call_row, copy_row, launch_row};
use hsatap_analysis::survey::{Level, Survey};
use hsatap_analysis::walk::{Calls, Event};
use hsatap_analysis::{Result, Trace};
use hsatap_format::entry::{Entry, Events};
use hsatap_format::{codec, frame, record};

use crate::support::*;

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = fs::read_dir(folder)
        .unwrap()
        .map(|item| item.unwrap().path())
        .collect();
    paths.sort();
    paths
        .into_iter()
        .flat_map(|path| {
            if path.is_dir() {
                files_in(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

/// The facts that a trace states, each with its time, and whether it admits to any damage.
type Facts = std::collections::BTreeMap<String, i64>;

fn read(path: &Path) -> Result<(Facts, bool)> {
    let (trace, mut facts) = (Trace::open(path)?, Facts::new());
    trace.walk_all(Calls::ByStart, |event| {
        match event {
            Event::Call(call) => {
                let passed: Vec<_> = call
                    .args()
                    .filter(|(_, value)| value.as_f64().is_some())
                    .collect();
                facts.insert(
                    format!("{} {} {}", call.id, call.function.name, call.tid),
                    call.start as i64,
                );
                facts.extend(call.end.map(|end| {
                    (
                        format!("{} {passed:?} {}", call.id, call.result()),
                        end as i64,
                    )
                }));
                call_row(call, &mut Default::default());
            }
            Event::Launch(launch) => {
                facts.extend(
                    launch
                        .symbol()
                        .map(|symbol| (format!("{:?} {symbol}", launch.packet), 0)),
                );
                facts.extend(
                    launch
                        .ending
                        .times()
                        .map(|times| (format!("{:?} {times:?}", launch.packet), 0)),
                );
                launch_row(launch);
            }
            Event::Transfer(copy) => drop(copy_row(copy)),
            _ => {}
        }
        Ok(())
    })?;
    let survey = Survey::new(&trace, &Filter::default(), |_, _| {})?;
    let items = survey.items();
    survey.to_value(&items);
    Ok((
        facts,
        items
            .iter()
            .any(|item| item.kind == "damage" && item.level == Level::Missing),
    ))
}

/// One sealed trace, and one that a kill left with rings and segments.
fn traces() -> [Case; 2] {
    let [sealed, killed] = [Case::new(C), Case::new(C)];
    sealed.record("", "@streams.cpp").ok();
    run(&mut killed.bare(&killed.library(""), "@endings.cpp 600 kill"));
    [sealed, killed]
}

#[test]
fn a_cut_or_flipped_file_gives_the_intact_part_with_a_warning_or_an_error() {
    let (mut random, mut tried) = (fastrand::Rng::with_seed(4), 0);
    for case in traces() {
        let (whole, _) = read(&case.path("t")).unwrap();
        for path in files_in(&case.path("t")) {
            let (bytes, file) = (
                fs::read(&path).unwrap(),
                fs::File::options().write(true).open(&path).unwrap(),
            );
            let used: Vec<usize> = (0..bytes.len())
                .filter(|at| bytes[at / 64 * 64..].iter().take(64).any(|byte| *byte != 0))
                .collect();
            let count = if is_full() { 600 } else { 12 };
            let places: BTreeSet<usize> = used
                .iter()
                .copied()
                .take(count / 4)
                .chain((0..count).map(|_| used[random.usize(..used.len())]))
                .collect();
            for (at, cut) in places.into_iter().flat_map(|at| [(at, false), (at, true)]) {
                if cut {
                    file.set_len(at as u64)
                } else {
                    file.write_all_at(&[bytes[at] ^ random.u8(1..)], at as u64)
                }
                .unwrap();
                if let Ok((facts, warns)) = read(&case.path("t")) {
                    // With clock pairs lost, a time can move a little. That is then warned of.
                    let is_right = |(fact, time): (&String, &i64)| {
                        whole.get(fact).is_some_and(|right| {
                            (right - time).abs() <= if warns { 1_000_000 } else { 0 }
                        })
                    };
                    assert!(
                        facts.iter().all(is_right),
                        "{path:?} at {at}, cut {cut}: {:?}",
                        facts.iter().find(|fact| !is_right(*fact))
                    );
                    assert!(
                        warns || facts.len() == whole.len(),
                        "{path:?} at {at}, cut {cut}: a silent loss"
                    );
                }
                file.write_all_at(
                    &bytes[at..if cut { bytes.len() } else { at + 1 }],
                    at as u64,
                )
                .unwrap();
                tried += 1;
            }
        }
    }
    println!("{tried} damaged traces read");
}

fn entries_of(mut frames: &[u8]) -> Vec<Entry> {
    let mut all = Vec::new();
    while let Some(len) = frame::frame_len(frames) {
        match Entry::parse(frame::body_of(frames.split_off(..len).unwrap()).unwrap()).unwrap() {
            Entry::Packed(packed) => {
                all.extend(entries_of(&zstd::decode_all(&packed.data[..]).unwrap()))
            }
            Entry::Events(events) => all.push(
                Events {
                    compressed: false,
                    data: zstd::decode_all(&events.data[..]).unwrap(),
                    ..events
                }
                .into(),
            ),
            other => all.push(other),
        }
    }
    all
}

/// Check sums keep random damage from the decoders, so this changes values and sums them anew.
#[test]
fn records_that_make_no_sense_cause_no_panic() {
    let (case, mut random) = (Case::new(C), fastrand::Rng::with_seed(6));
    run(case
        .host("cp")
        .arg("-r")
        .arg(project().join("tests/traces/version-1"))
        .arg("t"))
    .ok();
    let path = files_in(&case.path("t"))
        .into_iter()
        .find(|path| path.ends_with("sealed"))
        .unwrap();
    let (entries, mut read_through) = (
        entries_of(&fs::read(&path).unwrap()[frame::FILE_HEADER_LEN..]),
        0,
    );
    for _ in 0..if is_full() { 10_000 } else { 200 } {
        let mutate = |entry: &Entry| match entry {
            Entry::Events(events) => {
                let (mut words, mut changed) = (Vec::new(), Vec::new());
                codec::decode(&events.data, events.ticks, &mut words).unwrap();
                for found in record::Records(&words) {
                    let mut wild = |word: u64| {
                        if random.u16(..300) > 0 {
                            word
                        } else {
                            random
                                .choice([0, 1, u64::MAX, 1 << 63, random.clone().u64(..), word ^ 1])
                                .unwrap()
                        }
                    };
                    let (op, time, body): (_, _, Vec<u64>) = (
                        wild(found.op.into()) % 8200,
                        wild(found.time),
                        found.body.iter().map(|word| wild(*word)).collect(),
                    );
                    record::push(
                        &mut changed,
                        op as u16,
                        time,
                        &body[..(wild(body.len() as u64) as usize).min(body.len())],
                    );
                }
                Events {
                    data: codec::Encoder::default().encode(&changed, events.ticks),
                    ..events.clone()
                }
                .into()
            }
            _ if random.u8(..30) > 0 => entry.clone(),
            _ => {
                let mut body = frame::file_of(std::slice::from_ref(entry))
                    .split_off(frame::FILE_HEADER_LEN + frame::FRAME_HEADER_LEN);
                let at = random.usize(1..body.len());
                body.splice(
                    at..=at,
                    random
                        .choice([
                            &[0][..],
                            &[0x7f],
                            &[0xff, 0xff, 0xff, 0xff, 0x0f],
                            &[0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1],
                        ])
                        .unwrap()
                        .iter()
                        .copied(),
                );
                Entry::parse(&body).unwrap_or(Entry::Unknown)
            }
        };
        fs::write(
            &path,
            frame::file_of(&entries.iter().map(mutate).collect::<Vec<_>>()),
        )
        .unwrap();
        read_through += usize::from(read(&case.path("t")).is_ok());
    }
    assert!(read_through > 100);
}

#[test]
fn the_commands_warn_of_damage_and_refuse_a_newer_format_by_name() {
    let [case, _] = traces();
    let sealed = files_in(&case.path("t"))
        .into_iter()
        .find(|path| path.ends_with("sealed"))
        .unwrap();
    let bytes = fs::read(&sealed).unwrap();
    fs::write(&sealed, &bytes[..bytes.len() - 40]).unwrap();
    case.hsatap("calls t")
        .ok()
        .says("hipMalloc")
        .says("sealed: damaged at byte");
    case.check().code(1).says("sealed: damaged at byte");
    fs::write(
        &sealed,
        [&frame::file_header(frame::VERSION + 1), &bytes[16..]].concat(),
    )
    .unwrap();
    case.hsatap("summary t").code(2).says(&format!(
        "sealed: trace format version {} needs a newer hsatap",
        frame::VERSION + 1
    ));
}

/// `HSATAP_TEST_BLESS=1` rewrites what is expected. A key may be added; no value may change.
#[test]
fn a_trace_of_every_format_version_opens_whole() {
    for version in 1..=frame::VERSION {
        let (case, folder) = (
            Case::new(C),
            project().join(format!("tests/traces/version-{version}")),
        );
        let views = [
            "launches",
            "copies",
            "ranges",
            "kernels",
            "calls --api hip,roctx --outermost",
        ];
        let found: Vec<Value> = views
            .iter()
            .flat_map(|view| {
                case.hsatap(&format!("{view} {} --format json", folder.display()))
                    .ok()
                    .never_says("warning")
                    .rows()
            })
            .collect();
        let path = folder.with_extension("jsonl");
        if std::env::var_os("HSATAP_TEST_BLESS").is_some() {
            fs::write(
                &path,
                found
                    .iter()
                    .map(|row| format!("{row}\n"))
                    .collect::<String>(),
            )
            .unwrap();
        }
        let expected: Vec<Value> = fs::read_to_string(&path)
            .unwrap()
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect();
        assert_eq!(found.len(), expected.len());
        for (found, expected) in found.iter().zip(&expected) {
            assert!(
                expected
                    .as_object()
                    .unwrap()
                    .iter()
                    .all(|(key, value)| found[key] == *value),
                "{found} is not {expected}"
            );
        }
        case.hsatap(&format!("check {}", folder.display())).ok();
    }
}
