//! `doctor` says what a machine has, and what to change.

use std::fs;

use crate::support::*;

/// `doctor` in the case's stack, on the virtual GPU.
fn doctor(case: &Case, flags: &str) -> Ran {
    run(&mut case.bare("", &format!("hsatap doctor --wide {flags}")))
}

#[test]
fn it_finds_each_rocm_and_each_gpu() {
    for (stack, hip) in [(ROCM_5_2, "HIP 5.2"), (ROCM_7_2, "HIP 7.2")] {
        let case = Case::new(stack).on("gfx942").with("HSATAP_VGPU_COUNT", 2);
        let rows = doctor(&case, "--format json").ok().rows();
        let gpus = rows.iter().filter(|row| row["topic"] == "gpu");
        let gpus = Vec::from_iter(gpus.map(|row| row["text"].as_str().unwrap()));
        assert_eq!(gpus.len(), 2);
        assert!(gpus.iter().all(|text| text.starts_with("gfx942 at 0000:")));
        doctor(&case, "")
            .ok()
            .says(hip)
            .says("--stacks records its frames")
            .says("calls of HSA, HIP, ROCTx, RCCL; kernels")
            .says("Ready: ");
        assert!(!case.path("t").exists());
    }
}

#[test]
fn it_finds_the_runtime_in_a_wheel_and_refuses_a_hip_that_is_too_new() {
    let wheel = ROCM_7_2.path("../10");
    let case = Case::new(ROCM_7_2).with("PYTHONPATH", wheel.display());
    doctor(&case, "").ok().says("the wheel hrx_solutions 0.3.0");

    let root = case.path("rocm");
    fs::create_dir_all(root.join("lib")).unwrap();
    fs::create_dir_all(root.join(".info")).unwrap();
    fs::write(root.join("lib/libamdhip64.so.99.1"), "").unwrap();
    fs::write(root.join(".info/version"), "99.1.0\n").unwrap();
    let case = case.with("ROCM_PATH", root.display());
    doctor(&case, "")
        .code(1)
        .says("ROCm 99.1.0, HIP 99.1; this HIP is too new");
}

#[test]
fn it_names_what_would_spoil_a_trace() {
    let case = Case::new(ROCM_7_2)
        .with("HSA_TOOLS_LIB", "libother.so")
        .with("AMD_SERIALIZE_KERNEL", 3)
        .with("HIP_LAUNCH_BLOCKING", 0)
        .with("HSATAP_DELAY", "soon")
        .with("HSATAP_DOMAINS", "kernels");
    fs::write(case.path("file"), "").unwrap();
    doctor(&case, "-o file/t --python nothing")
        .code(1)
        .says("HSA_TOOLS_LIB has libother.so")
        .says("Change: Unset AMD_SERIALIZE_KERNEL")
        .never_says("HIP_LAUNCH_BLOCKING")
        .says("HSATAP_DELAY: `soon` is not a time")
        .never_says("calls of")
        .says("file/t cannot be written")
        .says("nothing cannot be run");

    if let Some(python) = python("3.14t") {
        doctor(&case, &format!("--python {python}")).says("it is free-threaded");
    }
}

#[test]
fn it_says_where_the_records_would_be() {
    let case = Case::new(ROCM_7_2).on_overlayfs();
    doctor(&case, "")
        .says("is on overlayfs")
        .says("survives a kill");
    let case = Case::new(ROCM_7_2).with_rings_in_memory();
    doctor(&case, "").says("the last second of records is kept in /dev/shm");
    let case = Case::new(ROCM_7_2).in_container(Disk::Tmpfs("6m"));
    doctor(&case, "").code(1).says("a disk with more room");
}

#[test]
fn with_no_driver_it_says_how_to_get_one() {
    let case = Case::new(ROCM_7_2);
    let script = format!("mount -t tmpfs none /dev; touch /dev/null; {HSATAP} doctor --wide");
    run(&mut case.unshared("--mount", &script))
        .code(1)
        .says("/dev/kfd cannot be opened")
        .says("--device=/dev/kfd");
}
