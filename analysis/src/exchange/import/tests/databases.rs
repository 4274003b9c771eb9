use rusqlite::Connection;

use super::*;
use crate::exchange::Exporter;
use crate::filter::Filter;

const RPD: &str = "
    CREATE TABLE rocpd_string (id integer PRIMARY KEY, string);
    CREATE TABLE rocpd_ustring (id integer PRIMARY KEY, string);
    CREATE TABLE rocpd_api (id integer PRIMARY KEY, pid, tid, start, end, apiName_id, args_id);
    CREATE TABLE rocpd_op (id integer PRIMARY KEY, gpuId, queueId, start, end, description_id, opType_id);
    CREATE TABLE rocpd_api_ops (id integer PRIMARY KEY, api_id, op_id);
    CREATE TABLE rocpd_copyapi (api_ptr_id integer PRIMARY KEY, size);
    CREATE TABLE rocpd_kernelapi (api_ptr_id integer PRIMARY KEY, gridX, gridY, gridZ,
        workgroupX, workgroupY, workgroupZ, groupSegmentSize, privateSegmentSize);
    INSERT INTO rocpd_string VALUES (1, ''), (2, 'hipLaunchKernel'), (3, 'hipMemcpy'), (4, 'UserMarker'),
        (5, 'KernelExecution'), (6, 'CopyHostToDevice'), (7, 'scale'), (8, 'OpTable::writeRows');
    INSERT INTO rocpd_ustring VALUES (1, ''), (2, 'step');
    INSERT INTO rocpd_api VALUES (1, 7, 9, 100, 200, 2, 1), (2, 7, 9, 300, 400, 3, 1),
        (3, 7, 9, 50, 250, 4, 2), (4, 7, 10, 900, 950, 8, 1);
    INSERT INTO rocpd_op VALUES (1, 2, 0, 210, 260, 7, 5), (2, 2, 0, 320, 390, 1, 6);
    INSERT INTO rocpd_api_ops VALUES (1, 1, 1), (2, 2, 2);
    INSERT INTO rocpd_copyapi VALUES (2, 4096);
    INSERT INTO rocpd_kernelapi VALUES (1, 4, 1, 1, 64, 1, 1, 0, 0);";

fn database_of(sql: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.db");
    Connection::open(&path)
        .unwrap()
        .execute_batch(&format!("BEGIN; {sql}; COMMIT"))
        .unwrap();
    fs::read(path).unwrap()
}

#[test]
fn rpd_gives_kernels_copies_and_ranges_with_their_calls() {
    let imported = Imported::of(&[("a.rpd", database_of(RPD))]).unwrap();
    assert_eq!(
        imported.columns("launches", "pid tid name grid range duration_ns"),
        json!([[7, 9, "scale", [256, 1, 1], "step", 50]])
    );
    assert_eq!(
        imported.columns("copies", "direction bytes"),
        json!([["host_to_device", 4096]])
    );
    assert_eq!(imported.columns("ranges", "name"), json!([["step"]]));
}

#[test]
fn a_database_that_is_cut_short_gives_the_rows_that_are_whole() {
    let more_kernels =
        "WITH RECURSIVE n(i) AS (SELECT 3 UNION ALL SELECT i + 1 FROM n WHERE i < 9000)
        INSERT INTO rocpd_op SELECT i, 2, 0, 1000 * i, 1000 * i + 50, 7, 5 FROM n";
    let bytes = database_of(&[RPD, more_kernels].concat());
    let imported = Imported::of(&[("a.rpd", &bytes[..bytes.len() * 2 / 3])]).unwrap();

    let durations = columns(&imported.trace, "launches", "duration_ns");
    assert!(
        (1000..8000).contains(&durations.len()),
        "{}",
        durations.len()
    );
    assert!(durations.iter().all(|row| row[0] == 50));
    imported.assert_says("a.rpd: it is cut short");
}

#[test]
fn what_a_killed_writer_had_not_committed_is_left_out_and_its_files_are_unchanged() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.rpd");
    fs::write(&path, database_of(RPD)).unwrap();
    let writer = Connection::open(&path).unwrap();
    writer.execute_batch("BEGIN; DELETE FROM rocpd_op").unwrap();
    writer.cache_flush().unwrap();
    let files =
        ["a.rpd", "a.rpd-journal"].map(|name| (name, fs::read(folder.path().join(name)).unwrap()));

    let imported = Imported::of_path(&path).unwrap();
    assert_eq!(imported.columns("launches", "name"), json!([["scale"]]));
    imported.assert_says("cut short");
    for (name, bytes) in files {
        assert_eq!(fs::read(folder.path().join(name)).unwrap(), bytes);
    }
}

#[test]
fn another_database_is_named_for_what_it_is() {
    let message = refusal_of("results.db", database_of("CREATE TABLE HIP (a)"));
    assert!(message.contains("rocprof's working database"), "{message}");
}

#[test]
fn the_rocpd_export_breaks_no_foreign_key_and_its_views_have_every_row() {
    let trace = sample::trace();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.db");
    let exporter = Exporter::named("rocpd").unwrap();
    exporter.export(&trace, &Filter::default(), &path).unwrap();

    let database = Connection::open(path).unwrap();
    let number = |query: &str| {
        database
            .query_row(query, [], |row| row.get::<_, usize>(0))
            .unwrap()
    };
    let count = |table: &str| number(&format!("SELECT count(*) FROM {table}"));
    let mut launches = sample::rows(&trace, "launches");
    launches.retain(|launch| launch["state"] == "done");
    assert_eq!(count("pragma_foreign_key_check"), 0);
    assert_eq!(count("processes"), trace.processes.len());
    assert_eq!(count("kernels"), launches.len());
    assert_eq!(
        number("SELECT sum(total_calls) FROM top_kernels"),
        launches.len()
    );
    assert_eq!(count("regions"), count("rocpd_region"));
    assert_eq!(count("memory_copies"), count("rocpd_memory_copy"));
}

#[test]
fn counters_go_through_rocpd() {
    let sheet = "KernelName,gpu-id,SQ_WAVES,BeginNs,EndNs\na,2,16,100,200\nb,2,0.5,300,400\n";
    let original = Imported::of(&[("results.csv", sheet)]).unwrap();
    let exported = sample::exported(
        Exporter::named("rocpd").unwrap(),
        &original.trace,
        &Filter::default(),
    );
    assert_eq!(
        Imported::of(&[("a.db", exported)])
            .unwrap()
            .columns("launches", "name counters"),
        json!([["a", {"SQ_WAVES": 16.0}], ["b", {"SQ_WAVES": 0.5}]])
    );
}
