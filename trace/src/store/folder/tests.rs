//! Reading folders in each condition that a process can leave them in.

use std::fs;

use hsatap_format::files::{self, NAMES_TAIL_LEN, RING_START};
use hsatap_format::state::{Counter, Owner};

use crate::store::fixture::{Fixture, overwrite};

#[test]
fn a_chunk_in_a_segment_replaces_its_earlier_form_in_the_ring() {
    let fixture = Fixture::in_folder(Owner::current());
    fixture.write_ring(0, &[&[1], &[4, 5]]);
    fixture.append_segment(0, 0, &[1, 2, 3]);

    let contents = fixture.read();
    assert_eq!(contents.values, [1, 2, 3, 4, 5]);
    assert_eq!(contents.notices, ["first"]);
    assert!(contents.damage.is_empty());
}

#[test]
fn a_torn_ring_is_damage_only_if_its_process_is_not_writing_it() {
    let fixture = Fixture::in_folder(Owner::current());
    fixture.write_ring(0, &[&[1, 2]]);
    // The chunk's first record has 8 words, and each of the others has 3.
    let second_record = RING_START + (8 + 3) * 8;
    overwrite(&fixture.folder.join("ring-0"), second_record + 16, &[0xff]);

    assert_eq!(fixture.read().values, [1]);
    assert!(fixture.read().damage.is_empty());
    fixture.mark_dead();
    assert_eq!(fixture.read().values, [1]);
    assert_eq!(fixture.read().damage, ["ring-0: damaged at byte 4184"]);
}

#[test]
fn every_file_that_is_gone_is_named() {
    let segment = files::segment_name(0);
    for (name, cause) in [
        ("ring-0", "missing"),
        (&segment, "missing"),
        ("names", "No such file or directory (os error 2)"),
        ("state", "No such file or directory (os error 2)"),
    ] {
        let fixture = Fixture::in_folder(Owner::current()).with_records();
        fixture.mark_dead();
        fs::remove_file(fixture.folder.join(name)).unwrap();
        assert_eq!(fixture.read().damage, [format!("{name}: {cause}")]);
    }
}

#[test]
fn a_ring_that_a_kill_left_half_made_is_no_damage() {
    let fixture = Fixture::in_folder(Owner::current());
    fs::write(fixture.folder.join("ring-0"), []).unwrap();
    fixture.mark_dead();
    assert!(fixture.read().damage.is_empty());
}

#[test]
fn a_process_of_unknown_liveness_reads_whole() {
    let fixture = Fixture::in_folder(Owner::default()).with_records();
    assert_eq!(fixture.read().values, [1, 2, 3, 4, 5]);
    assert!(fixture.read().damage.is_empty());
}

#[test]
fn gaps_in_each_rings_sequence_are_counted() {
    let fixture = Fixture::in_folder(Owner::current());
    for (ring, sequence) in [(0, 0), (0, 3), (1, 1)] {
        fixture.append_segment(ring, sequence, &[1]);
    }
    let stored = super::Stored::read(&fixture.folder, &mut |_| {}).unwrap();
    assert_eq!(stored.missing_chunks(), 3);
}

#[test]
fn memory_gives_what_came_after_the_last_copy() {
    let fixture = Fixture::in_memory(Owner::current()).with_records();
    fixture.copy_to_trace(0, 1, &[4]);
    fixture.append_name("second");
    fixture.mark_dead();

    let contents = fixture.read();
    assert_eq!(contents.values, [1, 2, 3, 4, 5]);
    assert_eq!(contents.notices, ["first", "second"]);
    assert!(contents.damage.is_empty());
}

#[test]
fn names_are_read_across_the_end_of_the_tail() {
    let fixture = Fixture::in_memory(Owner::current());
    let long = "x".repeat(NAMES_TAIL_LEN - 100);
    fixture.append_name(&long);
    fixture.copy_to_trace(0, 0, &[]);
    let wrapping = "y".repeat(200);
    fixture.append_name(&wrapping);
    assert!(fixture.read().notices == ["first", &long, &wrapping]);
}

#[test]
fn names_that_outgrew_the_tail_are_reported_as_lost() {
    let fixture = Fixture::in_memory(Owner::current());
    fixture.copy_to_trace(0, 0, &[]);
    fixture.append_name(&"x".repeat(NAMES_TAIL_LEN));
    fixture.mark_dead();

    let contents = fixture.read();
    assert_eq!(contents.notices, ["first"]);
    let tail = fixture.mapped.join(files::NAMES_TAIL);
    let expected = format!("{}: the last names are lost", tail.display());
    assert_eq!(contents.damage, [expected]);
}

#[test]
fn without_the_memory_the_copy_is_read_and_never_taken_for_the_whole() {
    let fixture = Fixture::in_memory(Owner::default()).with_records();
    fixture.copy_to_trace(0, 1, &[4]);
    fs::remove_dir_all(&fixture.mapped).unwrap();

    let contents = fixture.read();
    assert_eq!(contents.values, [1, 2, 3, 4]);
    assert_eq!(contents.notices, ["first"]);
    let expected = format!(
        "{}: its last second may be missing: it recorded in {}, which cannot be read from here",
        fixture.folder.display(),
        fixture.mapped.display()
    );
    assert_eq!(contents.damage, [expected]);
}

#[test]
fn a_ring_in_private_memory_is_read_from_the_copy_with_a_notice_after_a_kill() {
    let fixture = Fixture::in_memory(Owner::current()).with_records();
    fixture.set_counter(Counter::Rings, 2);
    fixture.copy_to_trace(1, 0, &[6]);
    assert_eq!(fixture.read().notices, ["first"]);

    fixture.mark_dead();
    let contents = fixture.read();
    assert_eq!(contents.values, [1, 2, 3, 4, 5, 6]);
    assert_eq!(
        contents.notices[1],
        "the last second of 1 thread may be missing: /dev/shm had no room, and the process did \
         not exit normally"
    );
}
