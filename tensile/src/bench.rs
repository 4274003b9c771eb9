//! Says a problem to `rocblas-bench` or `hipblaslt-bench`, as a command line or as YAML.

use crate::data_type::DataType;
use crate::gemm::{Problem, Tuning};
use crate::name::Name;

/// One setting: its flag, its key in YAML, and its value. A switch has no value.
type Setting = (String, String, Option<String>);

/// A problem in a bench tool's terms.
pub struct Bench {
    /// `rocblas-bench` or `hipblaslt-bench`.
    pub tool: &'static str,
    settings: Vec<Setting>,
}

/// YAML takes a number for a float only if it has a point.
fn real(value: f64) -> String {
    if value.abs() < 1e15 {
        value.to_string()
    } else {
        format!("{value:.1}")
    }
}

impl Bench {
    /// `None` if too little of the problem is known.
    pub fn new(problem: &Problem, name: &Name, tuning: &Tuning) -> Option<Self> {
        let mut bench = Self {
            tool: if tuning.lite {
                "hipblaslt-bench"
            } else {
                "rocblas-bench"
            },
            settings: Vec::new(),
        };
        let strided = problem.batch > 1 && !problem.pointer_array;
        let function = match () {
            () if tuning.lite => "matmul",
            () if problem.pointer_array => "gemm_batched_ex",
            () if strided => "gemm_strided_batched_ex",
            () => "gemm_ex",
        };
        bench.spell("-f", "function", function);
        // With alpha 0 no product is formed, and any K does.
        for (flag, key, size) in [
            ("-m", "M", problem.m),
            ("-n", "N", problem.n),
            ("-k", "K", problem.k.unwrap_or(0)),
        ] {
            bench.spell(flag, key, size);
        }
        for (matrix, trans) in ["A", "B"].iter().zip(problem.trans) {
            let flag = format!("--trans{}{matrix}", if tuning.lite { "" } else { "pose" });
            bench.spell(&flag, &format!("trans{matrix}"), trans);
        }
        let types = &problem.types;
        for ((matrix, ty), strides) in "abcd"
            .chars()
            .zip([types.a, types.b, types.d?, types.d?])
            .zip(problem.strides)
        {
            let [leading, stride] = strides?;
            bench.set(&format!("{matrix}_type"), ty.bench_name());
            bench.set(&format!("ld{matrix}"), leading);
            if strided {
                bench.set(&format!("stride_{matrix}"), stride);
            }
        }
        for (key, [re, im]) in [("alpha", problem.alpha()), ("beta", problem.beta())] {
            bench.set(key, real(re));
            if im != 0.0 {
                bench.set(&format!("{key}i"), real(im));
            }
        }
        if function != "gemm_ex" {
            bench.set("batch_count", problem.batch);
        }
        if tuning.lite {
            bench.add_hipblaslt(problem, name)
        } else {
            bench.add_rocblas(problem, name)
        }
        Some(bench)
    }

    fn spell(&mut self, flag: &str, key: &str, value: impl ToString) {
        self.settings
            .push((flag.into(), key.into(), Some(value.to_string())));
    }

    fn set(&mut self, key: &str, value: impl ToString) {
        self.spell(&format!("--{key}"), key, value);
    }

    fn switch(&mut self, on: bool, flag: &str, key: &str) {
        self.settings
            .extend(on.then(|| (format!("--{flag}"), key.into(), None)));
    }

    fn add_rocblas(&mut self, problem: &Problem, name: &Name) {
        const ALTERNATIVE_F16: u32 = 4;
        const ROUND_NEAR_ZERO: u32 = 32;
        self.set("compute_type", problem.types.compute.bench_name());
        self.switch(!problem.in_place, "outofplace", "outofplace");
        if name.flags.contains('R') {
            self.set(
                "flags",
                ALTERNATIVE_F16
                    | if name.flags.contains('Z') {
                        ROUND_NEAR_ZERO
                    } else {
                        0
                    },
            );
        }
        if problem.types.math.is_some() {
            self.set("math_mode", 1);
        }
    }

    fn add_hipblaslt(&mut self, problem: &Problem, name: &Name) {
        let (types, epilogue) = (&problem.types, &problem.epilogue);
        let (flag, key) = match types.math.map(|math| math.code) {
            Some("X") => ("xf32_r".into(), "c_xf32_r".into()),
            Some("B") => ("f32_bf16_r".into(), "c_f32_fast_bf16_r".into()),
            Some("H") => ("f32_f16_r".into(), "c_f32_fast_f16_r".into()),
            _ => (
                types.compute.bench_name(),
                format!("c_{}", types.compute.bench_name()),
            ),
        };
        self.spell("--compute_type", "", flag);
        self.spell("", "compute_type", key);
        self.set("scale_type", types.compute.bench_name());
        if let Some(math) = types.math.filter(|math: &DataType| math.bits <= 8) {
            ["compute_input_typeA", "compute_input_typeB"]
                .iter()
                .for_each(|key| self.set(key, math.bench_name()));
        }
        self.switch(problem.in_place, "c_equal_d", "c_equal_d");
        if let Some(bias) = epilogue.bias {
            self.switch(true, "bias_vector", "bias_vector");
            self.set("bias_type", bias.bench_name());
            let source = name.features.windows(2).find(|pair| {
                pair[0] == "Bias" && name.features.iter().any(|f| f.starts_with("Grad"))
            });
            source
                .filter(|pair| ["A", "B"].contains(&pair[1]))
                .inspect(|pair| self.set("bias_source", pair[1].to_lowercase()));
        }
        epilogue
            .activation_name()
            .inspect(|activation| self.set("activation_type", activation));
        for (matrix, _) in "ABCD"
            .chars()
            .zip(epilogue.scaled)
            .filter(|(_, scaled)| *scaled)
        {
            self.set(
                &format!("scale{matrix}"),
                if matrix < 'C' && name.has("SABV") {
                    2
                } else {
                    1
                },
            );
        }
        self.switch(epilogue.scaled[4], "scaleAlpha_vector", "scaleAlpha_vector");
        self.switch(epilogue.aux, "use_e", "use_e");
        self.switch(
            name.features
                .iter()
                .any(|feature| feature.starts_with("Grad")),
            "gradient",
            "gradient",
        );
    }

    /// Has the command line ask for one solution, with `split_k` if that is not the solution's own.
    pub fn pin(&mut self, index: i64, split_k: Option<u32>) {
        match self.tool {
            "rocblas-bench" => self.spell("--algo", "", 1),
            _ => self.spell("--algo_method", "", "index"),
        }
        self.spell("--solution_index", "", index);
        if let Some(split_k) = split_k {
            self.spell("--api_method", "", "cpp");
            self.spell("--splitk", "", split_k);
        }
    }

    /// The command line. It holds only words of ours and numbers.
    pub fn line(&self) -> String {
        let settings = self.settings.iter().filter(|(flag, ..)| !flag.is_empty());
        let words = settings
            .flat_map(|(flag, _, value)| [Some(&**flag), value.as_deref()])
            .flatten();
        [self.tool]
            .into_iter()
            .chain(words)
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// One item of the list that the tool's `--yaml` takes. It leaves the solution to the library.
    pub fn yaml(&self) -> String {
        let pairs = self
            .settings
            .iter()
            .filter(|(_, key, _)| !key.is_empty())
            .map(|(_, key, value)| match value.as_deref() {
                Some(letter @ ("N" | "T" | "C")) => format!("{key}: '{letter}'"),
                Some(function) if key == "function" && self.tool == "rocblas-bench" => {
                    format!("rocblas_function: rocblas_{function}")
                }
                value => format!("{key}: {}", value.unwrap_or("true")),
            });
        format!(
            "- {{ {}, cold_iters: 2, iters: 10 }}",
            pairs.collect::<Vec<_>>().join(", ")
        )
    }
}
