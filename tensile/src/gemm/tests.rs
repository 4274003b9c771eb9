use super::samples::{LITE_HGEMM, Launch, SGEMM, STRIDES, WORKGROUPS};
use super::*;
use crate::data_type::F16;
use crate::name::Helper;

const UNKNOWN_LAYOUT: Result<Problem, &str> =
    Err("the kernel's arguments have a layout that is not known");

fn sgemm() -> Problem {
    Launch::assembly().problem(SGEMM).unwrap()
}

fn bytes_of(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

#[test]
fn an_assembly_kernel_is_read_by_the_names_of_its_arguments() {
    let problem = sgemm();
    assert_eq!([problem.m, problem.n, problem.batch], [100, 90, 2]);
    assert_eq!(problem.k, Some(80));
    assert_eq!(problem.trans, ['N', 'T']);
    assert_eq!(problem.strides, STRIDES.map(Some));
    assert_eq!(problem.alpha(), [1.5, 0.0]);
    assert_eq!(problem.beta(), [0.1, 0.0]);
    assert_eq!(problem.epilogue, Epilogue::default());
    assert!(!problem.in_place);

    let in_place = Launch::assembly().changed("C", 0xd000);
    assert!(in_place.problem(SGEMM).unwrap().in_place);
}

#[test]
fn sizes_and_strides_may_be_whole_lists() {
    let mut launch = Launch::default()
        .with("SizesFree", &bytes_of(&[100, 90, 2]))
        .with("SizesSum", &bytes_of(&[80]))
        .with_pointer("AddressD", 0xd000)
        .with_pointer("AddressC", 0xc000)
        .with_scalars();
    for (matrix, [leading, batch_stride]) in "ABCD".chars().zip(STRIDES) {
        launch = launch.with(
            &format!("Strides{matrix}"),
            &bytes_of(&[1, leading, batch_stride]),
        );
    }
    assert_eq!(launch.problem(SGEMM), Ok(sgemm()));
}

#[test]
fn a_source_kernel_is_read_by_the_order_of_its_arguments() {
    assert_eq!(
        Launch::assembly().without_names().problem(SGEMM),
        Ok(sgemm())
    );

    let with_lengths_first = Launch::default()
        .with("lengths", &[7; 24])
        .with_pointers()
        .with_scalars()
        .with_strides_and_sizes();
    assert_eq!(
        with_lengths_first.without_names().problem(SGEMM),
        Ok(sgemm())
    );
}

#[test]
fn arrays_of_pointers_come_with_or_without_offsets() {
    let mut with_offsets = Launch::default().with_pointers();
    for _ in 0..4 {
        with_offsets = with_offsets.with("offset", &[0; 8]);
    }
    let with_offsets = with_offsets.with_scalars().with_strides_and_sizes();

    let expected = Problem {
        pointer_array: true,
        ..sgemm()
    };
    for launch in [with_offsets, Launch::assembly()] {
        let problem = launch
            .without_names()
            .problem("Cijk_Ailk_Bjlk_SB_GB_MT64x32x8_SN");
        assert_eq!(problem.as_ref(), Ok(&expected));
    }
}

#[test]
fn the_flags_of_a_source_kernel_say_which_matrices_have_three_strides() {
    // The strides of D and C, and then those of A and B.
    let cases: [(&str, &[u32], &[u32]); 2] = [
        ("Ic", &[1, 104, 9404, 1, 103, 9303], &[101, 9001, 92, 9002]),
        ("I", &[104, 9404, 103, 9303], &[1, 101, 9001, 1, 92, 9002]),
    ];
    for (flag, outputs, inputs) in cases {
        let mut launch = Launch::default().with_pointers().with_scalars();
        for stride in outputs.iter().chain(inputs) {
            launch = launch.with_word("stride", *stride);
        }
        let launch = launch.with_sizes().without_names();
        let problem = launch.problem(&format!("Cijk_Ailk_Bjlk_SB{flag}_MT64x32x8_SN"));
        assert_eq!(problem, Ok(sgemm()), "{flag}");
    }
}

#[test]
fn the_grid_tells_whether_size_c_was_passed() {
    let mut launch = Launch::default()
        .with("sizeC", &[9; 8])
        .with_pointers()
        .with_scalars()
        .with_strides_and_sizes()
        .with("padding", &[0; 8]);
    assert_eq!(launch.problem(SGEMM), Ok(sgemm()));

    // With another tile the grid fits neither reading, which only a persistent kernel explains.
    assert_eq!(
        launch.problem("Cijk_Ailk_Bjlk_SB_MT8x8x8_SN"),
        UNKNOWN_LAYOUT
    );
    assert_eq!(
        launch.problem("Cijk_Ailk_Bjlk_SB_MT8x8x8_SN_PK1"),
        Ok(sgemm())
    );

    launch.kernarg.rotate_left(8);
    assert_eq!(launch.problem(SGEMM), Ok(sgemm()));
}

#[test]
fn half_scalars_are_read_where_a_float_does_not_fit_and_beta_may_be_absent() {
    let launch = Launch::default()
        .with_pointers()
        .with("alpha", &0xc100u16.to_le_bytes())
        .with_strides_and_sizes();
    let problem = launch.problem("Cijk_Ailk_Bjlk_HBH_MT64x32x8_SN").unwrap();
    assert_eq!(problem.alpha(), [-2.5, 0.0]);
    assert_eq!(problem.beta(), [0.0, 0.0]);
}

#[test]
fn a_k_of_zero_is_unknown_only_if_alpha_is_zero() {
    let empty_sum = Launch::assembly()
        .changed("SizesSum0", 0)
        .changed("strideA0", 0);
    assert_eq!(empty_sum.problem(SGEMM).unwrap().k, Some(0));

    let problem = empty_sum.changed("alpha", 0).problem(SGEMM).unwrap();
    assert_eq!(problem.k, None);
    assert_eq!(problem.operations(), None);
}

#[test]
fn what_no_library_would_pass_is_not_believed() {
    let changes = [
        ("SizesFree1", 0),
        ("strideA0", 99),
        ("strideB0", 89),
        ("strideC0", 99),
        ("strideD0", 99),
    ];
    for (name, value) in changes {
        let launch = Launch::assembly().changed(name, value);
        assert_eq!(launch.problem(SGEMM), UNKNOWN_LAYOUT, "{name}");
    }
}

#[test]
fn arguments_that_are_cut_short_give_no_problem() {
    for mut launch in [Launch::assembly(), Launch::assembly().without_names()] {
        while launch.kernarg.len() > 1 {
            launch.kernarg.pop();
            assert_eq!(launch.problem(SGEMM), UNKNOWN_LAYOUT);
        }
    }
}

#[test]
fn each_other_cause_of_an_unknown_problem_is_named() {
    assert_eq!(
        Launch::default().problem(SGEMM),
        Err("the kernel's arguments were not recorded")
    );

    let (_, problem) = decode(&Name::parse(SGEMM).unwrap(), None, &[1], WORKGROUPS);
    assert_eq!(
        problem,
        Err("the code object has no metadata for the kernel")
    );

    let grouped = Launch::assembly().with_word("Gemm info", 1 << 30 | 2);
    assert_eq!(
        grouped.problem(LITE_HGEMM),
        Err("a grouped GEMM keeps its sizes in device memory")
    );
}

#[test]
fn the_epilogue_has_only_what_the_caller_set() {
    let launch = Launch::assembly()
        .with_pointer("bias", 0xe000)
        .with_word("biasType", 4)
        .with_word("activationType", 5)
        .with_pointer("AddressScaleA", 0)
        .with_pointer("AddressScaleB", 0xf000);
    let epilogue = launch.problem(LITE_HGEMM).unwrap().epilogue;
    assert_eq!(epilogue.bias, Some(F16));
    assert_eq!(epilogue.activation_name(), Some("relu"));
    assert_eq!(epilogue.scaled, [false, true, false, false, false]);

    let without_bias = launch.changed("bias", 0);
    assert_eq!(
        without_bias.problem(LITE_HGEMM).unwrap().epilogue.bias,
        None
    );
}

#[test]
fn tuning_comes_from_the_name_or_from_one_or_two_words() {
    let named = Launch::assembly().tuning("Cijk_Ailk_Bjlk_SB_MT64x32x8_SN_GSU4");
    assert_eq!(
        named,
        Tuning {
            split_k: 4,
            ..Tuning::default()
        }
    );

    let one_word = Launch::assembly().with_word("kernel info", 0x0800);
    let expected = Tuning {
        lite: true,
        split_k: 1,
        mapping: Some(8),
        stagger: None,
    };
    assert_eq!(one_word.tuning(LITE_HGEMM), expected);

    let two_words = Launch::assembly()
        .with_word("kernel info0", 0x0120_c003)
        .with_word("kernel info1", 0x0001_fffc);
    let expected = Tuning {
        lite: true,
        split_k: 3,
        mapping: Some(-4),
        stagger: Some(32),
    };
    assert_eq!(two_words.tuning(LITE_HGEMM), expected);
}

#[test]
fn c_and_d_are_forgotten_only_if_they_were_a_workspace() {
    let keeps_d = |settings: &str, before| {
        let symbol = format!("{SGEMM}_{settings}");
        let tuning = Launch::assembly().tuning(&symbol);
        let mut problem = sgemm();
        problem.forget_workspace(&Name::parse(&symbol).unwrap(), &tuning, before);
        problem.leading(3).is_some()
    };
    assert!(!keeps_d("GSU4", None));
    assert!(!keeps_d("GSU4", Some(Helper::Workspace)));
    assert!(keeps_d("GSU4", Some(Helper::BetaOnly)));
    assert!(keeps_d("GSU4_GSUAMBSK", None));
    assert!(keeps_d("GSU1", None));
}

#[test]
fn the_kernel_that_sums_the_workspace_gives_c_and_d() {
    let read = |symbol: &str, pointers: &[u32], strides: &[u32]| {
        let mut problem = sgemm();
        problem.read_post_gsu(
            symbol,
            &bytes_of(&[pointers, strides, &[100, 90, 2, 4]].concat()),
        );
        problem
    };
    let apart = [0xd000, 0, 0xe000, 0, 0xc000, 0];
    let strides = [110, 9900, 100, 9000, 120, 10800];

    let plain = read("Cijk_S_PostGSU4", &apart, &strides);
    assert_eq!(plain.strides[2..], [Some([120, 10800]), Some([110, 9900])]);
    assert!(!plain.in_place);

    let with_bias_stride = [&strides[..], &[0]].concat();
    assert_eq!(
        read("Cijk_S_BiasS_PostGSU4", &apart, &with_bias_stride),
        plain
    );

    let aux_then_in_place = [0xf000, 0, 0xd000, 0, 0xe000, 0, 0xd000, 0];
    assert!(read("Cijk_S_Aux_PostGSU4", &aux_then_in_place, &strides).in_place);

    let padded_workspace = [110, 9900, 101, 9000, 120, 10800];
    assert_eq!(read("Cijk_S_PostGSU4", &apart, &padded_workspace), sgemm());
}

#[test]
fn operations_bytes_and_edge_waste_follow_from_the_sizes() {
    let problem = sgemm();
    assert_eq!(problem.operations(), Some(2.0 * 100.0 * 90.0 * 80.0 * 2.0));
    assert_eq!(
        problem.bytes(),
        Some(4.0 * 2.0 * (8000.0 + 7200.0 + 2.0 * 9000.0))
    );
    assert_eq!(
        problem.edge_waste([64, 32, 8]),
        1.0 - 9000.0 / (128.0 * 96.0)
    );

    // One A serves the whole batch, and with beta 0 there is no C to read.
    let lean = Launch::assembly().changed("strideA1", 0).changed("beta", 0);
    let bytes = lean.problem(SGEMM).unwrap().bytes();
    assert_eq!(bytes, Some(4.0 * (8000.0 + 2.0 * (7200.0 + 9000.0))));
}

#[test]
fn stream_k_with_no_flags_leaves_c_and_d_to_the_kernel_that_sums() {
    let with_flags = |address| {
        let launch = Launch::assembly().with_word("Gemm info", 1);
        launch
            .with_pointer("AddressFlags", address)
            .problem(LITE_HGEMM)
            .unwrap()
    };
    assert_eq!(with_flags(0xf000).strides, STRIDES.map(Some));

    let mut problem = with_flags(0);
    assert_eq!(problem.strides[2..], [None, None]);
    let of_sum = [
        0xd000, 0, 0xe000, 0, 0xc000, 0, 1, 1, 104, 9404, 100, 9000, 103, 9303, 100, 90, 2, 4,
    ];
    problem.read_post_gsu("Cijk_SH_PostGSU4_VW1", &bytes_of(&of_sum));
    assert_eq!(problem.strides, STRIDES.map(Some));
}

#[test]
fn arrays_of_pointers_are_no_group() {
    let launch = Launch::assembly().with_word("Gemm info", 3 << 30 | 1);
    let problem = launch.problem(LITE_HGEMM).unwrap();
    assert!(problem.pointer_array);
    assert_eq!([problem.m, problem.n, problem.batch], [100, 90, 2]);
}

#[test]
fn a_roller_kernel_is_read_by_its_tensors_and_a_missing_size_is_not_guessed() {
    const SYMBOL: &str = "RR_GEMM_TN_FP4_FP4_Half_Half_Float_SA_B_SB_B_WGT_64x64x128";
    let values = [
        ("Tensor_0_size_0_8", 192),
        ("Tensor_0_size_1_9", 512),
        ("Tensor_0_stride_0_10", 520),
        ("Tensor_2_size_1_12", 128),
        ("Tensor_2_stride_1_14", 528),
        ("Tensor_4_stride_0_18", 16),
        ("Tensor_7_pointer", 0x7000),
        ("Tensor_10_pointer", 0xc000),
        ("Tensor_10_stride_1_30", 200),
        ("Tensor_21_pointer", 0xd000),
        ("Tensor_21_stride_1_41", 208),
    ];
    let problem_with = |values: &[(&str, u64)]| {
        let mut launch = Launch::default()
            .with_word("user_Float_Value_14", 0.5f32.to_bits())
            .with_word("user_Float_Value_12", 2f32.to_bits());
        for (name, value) in values {
            launch = launch.with_pointer(name, *value);
        }
        launch.problem(SYMBOL)
    };

    let problem = problem_with(&values).unwrap();
    assert_eq!((problem.m, problem.n, problem.k), (192, 128, Some(512)));
    assert_eq!(
        [0, 1, 2, 3].map(|matrix| problem.leading(matrix).unwrap()),
        [520, 528, 200, 208]
    );
    assert_eq!([problem.alpha()[0], problem.beta()[0]], [2.0, 0.5]);
    assert!(problem_with(&values[1..]).is_err());
}

#[test]
fn a_table_is_believed_only_if_it_fits_its_launch() {
    let record = Launch::default()
        .with_sizes()
        .with_pointers()
        .with_scalars()
        .with_strides_and_sizes();
    let mut launch = Launch::default()
        .with_word("Gemm info", 1 << 30 | 2)
        .with_word("numWG", 24);
    for argument in &record.metadata.args {
        let value = &record.kernarg[argument.offset as usize..][..argument.size as usize];
        launch = launch.with(argument.name.as_deref().unwrap(), value);
    }
    launch.metadata.kernarg_size = launch.kernarg.len() as u32;

    let name = Name::parse(LITE_HGEMM).unwrap();
    let group_with = |starts: [u32; 2]| {
        let kernarg = [
            &launch.kernarg[..],
            &bytes_of(&starts),
            &record.kernarg,
            &record.kernarg,
        ];
        decode_group(&name, &launch.metadata, &kernarg.concat())
    };
    assert_eq!(group_with([0, 12]).unwrap().len(), 2);
    assert_eq!(group_with([0, 11]), None);
    assert_eq!(decode_group(&name, &launch.metadata, &launch.kernarg), None);
}
