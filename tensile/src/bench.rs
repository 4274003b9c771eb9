//! Writes a problem for `rocblas-bench` or `hipblaslt-bench`, as a command line or as YAML.

use crate::gemm::{Problem, Tuning};
use crate::name::{Name, Types};

const ROCBLAS_BENCH: &str = "rocblas-bench";
const HIPBLASLT_BENCH: &str = "hipblaslt-bench";

/// Bits of rocBLAS's `rocblas_gemm_flags`.
const ALTERNATIVE_F16: u32 = 4;
const ROUND_NEAR_ZERO: u32 = 32;

/// The values of `hipblaslt-bench`'s `--scaleA` and its like.
const SCALE_BY_SCALAR: u32 = 1;
const SCALE_BY_VECTOR: u32 = 2;
const SCALE_BY_BLOCKS: u32 = 3;

/// One setting. Some exist only on the command line, and some only in YAML.
#[derive(Clone)]
struct Setting {
    flag: Option<String>,
    yaml_key: Option<String>,
    /// A switch has no value.
    value: Option<String>,
}

/// A problem in a bench tool's terms.
#[derive(Clone)]
pub struct Bench {
    /// `rocblas-bench` or `hipblaslt-bench`.
    pub tool: &'static str,
    settings: Vec<Setting>,
}

impl Bench {
    /// `None` if too little of the problem is known.
    pub fn new(problem: &Problem, name: &Name, tuning: &Tuning) -> Option<Self> {
        let tool = if tuning.lite {
            HIPBLASLT_BENCH
        } else {
            ROCBLAS_BENCH
        };
        let mut bench = Self {
            tool,
            settings: Vec::new(),
        };

        let is_strided = problem.batch > 1 && !problem.pointer_array;
        let function = if tuning.lite {
            "matmul"
        } else if problem.pointer_array {
            "gemm_batched_ex"
        } else if is_strided {
            "gemm_strided_batched_ex"
        } else {
            "gemm_ex"
        };
        bench.set_as("-f", "function", function);

        bench.add_shape(problem);
        bench.add_matrices(problem, is_strided)?;
        bench.add_scalar("alpha", problem.alpha());
        bench.add_scalar("beta", problem.beta());
        if function != "gemm_ex" {
            bench.set("batch_count", problem.batch);
        }

        if tuning.lite {
            bench.add_hipblaslt_types(problem);
            bench.switch("c_equal_d", problem.in_place);
            if problem.pointer_array {
                bench.set("batch_mode", 1);
            }
            bench.add_epilogue(problem, name);
        } else {
            bench.add_rocblas_modes(problem, name);
        }
        Some(bench)
    }

    /// The problems of a grouped GEMM. Only its command line holds them all.
    pub fn of_group(problems: &[Problem], name: &Name, tuning: &Tuning) -> Option<Self> {
        let (first, others) = problems.split_first()?;
        let mut bench = Self::new(first, name, tuning)?;
        for problem in others {
            let mut own = Self::new(problem, name, tuning)?.settings;
            own.retain(|setting| setting.yaml_key.as_deref().is_some_and(is_given_for_each));
            for setting in own {
                bench.settings.push(Setting {
                    yaml_key: None,
                    ..setting
                });
            }
        }
        bench.switch("grouped_gemm", true);
        bench.set_flag_only("--api_method", "cpp");
        Some(bench)
    }

    /// Whether it asks for one solution.
    pub fn is_pinned(&self) -> bool {
        self.has_flag("--solution_index")
    }

    fn has_flag(&self, flag: &str) -> bool {
        self.settings
            .iter()
            .any(|setting| setting.flag.as_deref() == Some(flag))
    }

    /// Has the command line ask for one solution, with `split_k` if that is not the solution's own.
    pub fn pin(&mut self, index: i64, split_k: Option<u32>) {
        if self.tool == ROCBLAS_BENCH {
            self.set_flag_only("--algo", 1);
        } else {
            self.set_flag_only("--algo_method", "index");
        }
        self.set_flag_only("--solution_index", index);

        if let Some(split_k) = split_k {
            if !self.has_flag("--api_method") {
                self.set_flag_only("--api_method", "cpp");
            }
            self.set_flag_only("--splitk", split_k);
        }
    }

    /// The command line. It holds only words of ours and numbers, and so needs no quotes.
    pub fn line(&self) -> String {
        let mut words = vec![self.tool];
        for setting in &self.settings {
            if let Some(flag) = &setting.flag {
                words.push(flag);
                words.extend(setting.value.as_deref());
            }
        }
        words.join(" ")
    }

    /// One item of the list that the tool's `--yaml` takes. It leaves the solution to the library.
    pub fn yaml(&self) -> String {
        format!("- {{ {}, cold_iters: 2, iters: 10 }}", self.yaml_pairs())
    }

    /// The same for `rocblas-gemm-tune`, or for `hipblaslt-bench` to try all its solutions.
    pub fn yaml_to_tune(&self, calls: u64) -> String {
        let search = if self.tool == HIPBLASLT_BENCH {
            "algo_method: 1, "
        } else {
            ""
        };
        let pairs = self.yaml_pairs();
        format!("- {{ {pairs}, {search}cold_iters: 20, iters: 100, call_count: {calls} }}")
    }

    fn yaml_pairs(&self) -> String {
        let mut pairs = Vec::new();
        for setting in &self.settings {
            let Some(key) = &setting.yaml_key else {
                continue;
            };
            pairs.push(match setting.value.as_deref() {
                None => format!("{key}: true"),
                // To YAML a bare `N` means "no".
                Some(letter @ ("N" | "T" | "C")) => format!("{key}: '{letter}'"),
                Some(function) if key == "function" && self.tool == ROCBLAS_BENCH => {
                    format!("rocblas_function: rocblas_{function}")
                }
                Some(value) => format!("{key}: {value}"),
            });
        }
        pairs.join(", ")
    }

    fn add_shape(&mut self, problem: &Problem) {
        self.set_as("-m", "M", problem.m);
        self.set_as("-n", "N", problem.n);
        // K is unknown only if alpha is 0. No product is then formed, and any K does.
        self.set_as("-k", "K", problem.k.unwrap_or(0));

        let flag = if self.tool == ROCBLAS_BENCH {
            "--transpose"
        } else {
            "--trans"
        };
        for (matrix, trans) in "AB".chars().zip(problem.trans) {
            self.set_as(&format!("{flag}{matrix}"), &format!("trans{matrix}"), trans);
        }
    }

    /// Fails if the type or the strides of a matrix are unknown.
    fn add_matrices(&mut self, problem: &Problem, is_strided: bool) -> Option<()> {
        let output_type = problem.types.d?;
        let types = [problem.types.a, problem.types.b, output_type, output_type];
        for (index, matrix) in "abcd".chars().enumerate() {
            let [leading, batch_stride] = problem.strides[index]?;
            self.set(&format!("{matrix}_type"), types[index].bench_name());
            self.set(&format!("ld{matrix}"), leading);
            if is_strided {
                self.set(&format!("stride_{matrix}"), batch_stride);
            }
        }
        Some(())
    }

    fn add_scalar(&mut self, key: &str, [real, imaginary]: [f64; 2]) {
        self.set(key, number_text(real));
        if imaginary != 0.0 {
            self.set(&format!("{key}i"), number_text(imaginary));
        }
    }

    fn add_rocblas_modes(&mut self, problem: &Problem, name: &Name) {
        self.set("compute_type", problem.types.compute.bench_name());
        self.switch("outofplace", !problem.in_place);

        if name.flags.contains('R') {
            let rounding = if name.flags.contains('Z') {
                ROUND_NEAR_ZERO
            } else {
                0
            };
            self.set("flags", ALTERNATIVE_F16 | rounding);
        }
        if problem.types.math.is_some() {
            self.set("math_mode", 1);
        }
    }

    fn add_hipblaslt_types(&mut self, problem: &Problem) {
        let types = &problem.types;
        let on_line = hipblaslt_compute_type(types);
        // YAML has other names for the types that inputs are rounded to.
        let in_yaml = on_line
            .replace("f32_bf16", "f32_fast_bf16")
            .replace("f32_f16", "f32_fast_f16");
        self.set_flag_only("--compute_type", on_line);
        self.set_yaml_only("compute_type", format!("c_{in_yaml}"));
        self.set("scale_type", types.compute.bench_name());

        if let Some(math) = types.math
            && math.bits <= 8
        {
            self.set("compute_input_typeA", math.bench_name());
            self.set("compute_input_typeB", math.bench_name());
        }
    }

    fn add_epilogue(&mut self, problem: &Problem, name: &Name) {
        let epilogue = &problem.epilogue;
        if let Some(bias) = epilogue.bias {
            self.switch("bias_vector", true);
            self.set("bias_type", bias.bench_name());
            if let Some(source) = name.summed_into_bias() {
                self.set("bias_source", source.to_ascii_lowercase());
            }
        }
        if let Some(activation) = epilogue.activation_name() {
            self.set("activation_type", activation);
            if activation == "clamp" {
                let [least, most] = problem.activation_arguments();
                self.set("activation_arg1", number_text(least));
                self.set("activation_arg2", number_text(most));
            }
        }
        if let Some(aux) = name
            .aux_type()
            .filter(|aux| epilogue.aux && Some(*aux) != problem.types.d)
        {
            self.set("aux_type", aux.bench_name());
        }

        let [scaled_matrices @ .., is_alpha_scaled] = epilogue.scaled;
        let blocks = name.scale_blocks();
        for (place, matrix) in "ABCD".chars().enumerate() {
            let key = format!("scale{matrix}");
            if blocks.get(place).is_some_and(Option::is_some) {
                self.set(&key, SCALE_BY_BLOCKS);
            } else if scaled_matrices[place] {
                let by_vector = matches!(matrix, 'A' | 'B') && name.has("SABV");
                self.set(
                    &key,
                    if by_vector {
                        SCALE_BY_VECTOR
                    } else {
                        SCALE_BY_SCALAR
                    },
                );
            }
        }
        self.switch("swizzleA", name.has("STA"));
        self.switch("swizzleB", name.has("STB"));
        self.switch("amaxD", problem.has_amax);
        self.switch("scaleAlpha_vector", is_alpha_scaled);
        self.switch("use_e", epilogue.aux);
        self.switch("gradient", name.is_gradient());
    }

    /// Adds a setting whose flag is its key after two dashes.
    fn set(&mut self, key: &str, value: impl ToString) {
        self.set_as(&format!("--{key}"), key, value);
    }

    fn set_as(&mut self, flag: &str, yaml_key: &str, value: impl ToString) {
        self.add(Some(flag), Some(yaml_key), Some(value.to_string()));
    }

    fn set_flag_only(&mut self, flag: &str, value: impl ToString) {
        self.add(Some(flag), None, Some(value.to_string()));
    }

    fn set_yaml_only(&mut self, key: &str, value: String) {
        self.add(None, Some(key), Some(value));
    }

    fn switch(&mut self, key: &str, is_on: bool) {
        if is_on {
            self.add(Some(&format!("--{key}")), Some(key), None);
        }
    }

    fn add(&mut self, flag: Option<&str>, yaml_key: Option<&str>, value: Option<String>) {
        self.settings.push(Setting {
            flag: flag.map(String::from),
            yaml_key: yaml_key.map(String::from),
            value,
        });
    }
}

/// Whether a grouped GEMM gives this setting once for each of its problems.
fn is_given_for_each(key: &str) -> bool {
    matches!(key, "M" | "N" | "K") || key.starts_with("ld") || key.starts_with("stride_")
}

/// The name of a problem's compute type on the command line of `hipblaslt-bench`.
pub(crate) fn hipblaslt_compute_type(types: &Types) -> String {
    match types.math.map(|math| math.code) {
        Some("X") => "xf32_r".into(),
        Some("B") => "f32_bf16_r".into(),
        Some("H") => "f32_f16_r".into(),
        _ => types.compute.bench_name(),
    }
}

/// YAML takes a number for a float only if it has a point, which a very large one must have.
fn number_text(value: f64) -> String {
    if value.abs() < 1e15 {
        value.to_string()
    } else {
        format!("{value:.1}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gemm::samples::{LITE_HGEMM, Launch, SGEMM};

    fn bench(launch: &Launch, symbol: &str) -> Bench {
        let problem = launch.problem(symbol).unwrap();
        let name = Name::parse(symbol).unwrap();
        Bench::new(&problem, &name, &launch.tuning(symbol)).unwrap()
    }

    #[test]
    fn a_rocblas_line_has_the_whole_problem_and_its_solution() {
        let mut bench = bench(&Launch::assembly(), SGEMM);
        bench.pin(-15, None);
        assert_eq!(
            bench.line(),
            "rocblas-bench -f gemm_strided_batched_ex -m 100 -n 90 -k 80 \
             --transposeA N --transposeB T \
             --a_type f32_r --lda 101 --stride_a 9001 --b_type f32_r --ldb 92 --stride_b 9002 \
             --c_type f32_r --ldc 103 --stride_c 9303 --d_type f32_r --ldd 104 --stride_d 9404 \
             --alpha 1.5 --beta 0.1 --batch_count 2 --compute_type f32_r --outofplace \
             --algo 1 --solution_index -15"
        );
    }

    #[test]
    fn hipblaslt_s_yaml_has_the_epilogue_and_no_solution() {
        let launch = Launch::assembly()
            .changed("SizesFree2", 1)
            .with_pointer("bias", 0xe000)
            .with_word("biasType", 4)
            .with_word("activationType", 5);
        let mut bench = bench(&launch, LITE_HGEMM);
        bench.pin(7, Some(2));
        assert_eq!(
            bench.yaml(),
            "- { function: matmul, M: 100, N: 90, K: 80, transA: 'N', transB: 'T', \
             a_type: f16_r, lda: 101, b_type: f16_r, ldb: 92, \
             c_type: f16_r, ldc: 103, d_type: f16_r, ldd: 104, \
             alpha: 1.5, beta: 0.1, batch_count: 1, compute_type: c_f32_r, scale_type: f32_r, \
             bias_vector: true, bias_type: f16_r, activation_type: relu, \
             cold_iters: 2, iters: 10 }"
        );
    }
}
