//! A logic file's `ProblemType`.

use crate::Result;
use crate::create::kind::{Features, Kind, Scales};
use crate::create::located::Located;
use crate::data_type::{DataType, F16, F32, I32, Numbers, XF32};

/// Problem types with any of these on cannot be generated.
const REFUSED: [&str; 12] = [
    "Sparse",
    "UseInitialStrides",
    "UseInitialStridesAB",
    "UseInitialStridesCD",
    "SwizzleTensorA",
    "SwizzleTensorB",
    "StochasticRounding",
    "Fp16AltImpl",
    "MXBlockA",
    "MXBlockB",
    "UseGateResidual",
    "FusedGemmA2A",
];
/// Only TensileLite's problem types have these keys.
const LITE_KEYS: [&str; 4] = ["UseBias", "Activation", "GroupedGemm", "DataTypeA"];
/// The indices of A and of B when they are not transposed.
const PLAIN_A: [u32; 3] = [0, 3, 2];
const PLAIN_B: [u32; 3] = [3, 1, 2];

/// Why a problem type gives no kind.
pub enum Refusal {
    Malformed(crate::Error),
    /// It is well formed, and this is what cannot be generated.
    Unsupported(String),
}

impl From<crate::Error> for Refusal {
    fn from(error: crate::Error) -> Self {
        Self::Malformed(error)
    }
}

type Supported<T> = std::result::Result<T, Refusal>;

fn refuse<T>(what: impl ToString) -> Supported<T> {
    Err(Refusal::Unsupported(what.to_string()))
}

/// A problem type, in one of the two dialects.
pub struct ProblemType<'a> {
    whole: &'a Located<'a>,
    numbers: Numbers,
}

impl<'a> ProblemType<'a> {
    pub fn new(whole: &'a Located<'a>, processor: Option<&str>) -> Self {
        let is_lite = LITE_KEYS.iter().any(|key| whole.key(key).given().is_some());
        let has_standard_fp8 =
            processor.is_some_and(|name| name == "gfx950" || name.starts_with("gfx12"));
        let numbers = if is_lite {
            Numbers::Lite { has_standard_fp8 }
        } else {
            Numbers::Tensile
        };
        Self { whole, numbers }
    }

    pub fn is_lite(&self) -> bool {
        self.numbers != Numbers::Tensile
    }

    /// The kind of kernel that it takes.
    pub fn kind(&self) -> Supported<Kind> {
        let main = self.types(&self.whole.key("DataType"))?;
        let multiplied = [
            self.type_or("MacDataTypeA", 0, main[0])?,
            self.type_or("MacDataTypeB", 1, main[1])?,
        ];
        let stored = [
            self.type_or("DataTypeA", 0, multiplied[0])?,
            self.type_or("DataTypeB", 1, multiplied[1])?,
        ];
        let compute = self.compute_type(multiplied[0])?;
        let default_output = if main[0].is_integer() { I32 } else { main[0] };
        let output = self.type_or("DestDataType", 0, default_output)?;
        let strided = self.whole.key("StridedBatched").given();

        let kind = Kind {
            trans: [self.trans("A", PLAIN_A)?, self.trans("B", PLAIN_B)?],
            stored,
            multiplied,
            is_xf32: multiplied[0] == F32 && self.type_or("F32XdlMathOp", 0, F32)? == XF32,
            output,
            compute,
            pointer_array: strided.is_some_and(|strided| !strided.is_on()),
            features: self.features(output)?,
        };
        if let Some(key) = REFUSED.into_iter().find(|key| self.is_on(key)) {
            return refuse(key);
        }
        if !has_sound_types(&kind) {
            let [a, b] = stored;
            return refuse(format!("{} times {} into {}", a.name, b.name, output.name));
        }
        Ok(kind)
    }

    fn is_on(&self, key: &str) -> bool {
        self.whole.key(key).is_on()
    }

    /// The types of A and B that a number or a name stands for.
    fn types(&self, given: &Located) -> Supported<[DataType; 2]> {
        if let Some(pair) = given.value.as_str().and_then(DataType::pair_from_name) {
            return Ok(pair);
        }
        let Ok(number) = given.number(0..=255) else {
            return Err(given.expected("a data type's number or name").into());
        };
        match self.numbers.pair(number) {
            Some(pair) => Ok(pair),
            None => refuse(format!("data type {number}")),
        }
    }

    fn type_or(&self, key: &str, operand: usize, default: DataType) -> Supported<DataType> {
        match self.whole.key(key).given() {
            Some(given) => Ok(self.types(&given)?[operand]),
            None => Ok(default),
        }
    }

    /// Old files state a type here that was never used, so it counts only where there is a choice.
    fn compute_type(&self, input: DataType) -> Supported<DataType> {
        if input.is_integer() {
            let stated = self.type_or("ComputeDataType", 0, I32)?;
            return Ok(if stated == F32 { F32 } else { I32 });
        }
        let is_summed_as_it_is =
            input.bits >= 32 || input == F16 && !self.is_on("HighPrecisionAccumulate");
        Ok(if is_summed_as_it_is { input } else { F32 })
    }

    fn features(&self, output: DataType) -> Supported<Features> {
        for key in ["UseBias", "UseScaleAlphaVec"] {
            if self.whole.key(key).real() > Some(1.0) {
                return refuse(format!("{key} along N"));
            }
        }
        let has_bias = self.is_on("UseBias");
        let has_aux = self.is_on("UseE");
        // Without either of these, a gradient is a plain product.
        let is_gradient = self.is_on("Gradient") && (has_bias || has_aux);
        let summed = (is_gradient && has_bias).then(|| self.bias_source());
        let aux = has_aux.then(|| self.type_or("DataTypeE", 0, output));
        // The gradient of an activation needs the values that it was applied to.
        let can_activate = has_aux || !is_gradient;
        let has_activation = self.is_on("Activation") || self.is_on("ActivationType");
        Ok(Features {
            is_grouped: self.is_on("GroupedGemm"),
            is_gradient,
            has_bias,
            summed: summed.transpose()?,
            has_activation: has_activation && can_activate,
            aux: aux.transpose()?,
            input_scales: self.input_scales()?,
            scales_outputs: self.is_on("UseScaleCD"),
            has_alpha_vector: self.is_on("UseScaleAlphaVec"),
            has_amax: self.is_on("OutputAmaxD"),
        })
    }

    fn bias_source(&self) -> Result<char> {
        let Some(given) = self.whole.key("BiasSrc").given() else {
            return Ok('D');
        };
        match given.text()?.to_uppercase().parse() {
            Ok(matrix @ ('A' | 'B' | 'D')) => Ok(matrix),
            _ => Err(given.expected("A, B or D")),
        }
    }

    fn input_scales(&self) -> Supported<Option<Scales>> {
        let given = self.whole.key("UseScaleAB");
        if !given.is_on() {
            return Ok(None);
        }
        let word = given.value.as_str().unwrap_or("scalar");
        match word.trim().to_lowercase().as_str() {
            "scalar" | "true" => Ok(Some(Scales::Scalar)),
            "vector" => Ok(Some(Scales::Vector)),
            other => refuse(format!("UseScaleAB by {other:.20}")),
        }
    }

    fn trans(&self, matrix: &str, plain: [u32; 3]) -> Supported<char> {
        let is_conjugated = self.is_on(&format!("ComplexConjugate{matrix}"));
        match (self.is_transposed(matrix, plain)?, is_conjugated) {
            (false, false) => Ok('N'),
            (true, false) => Ok('T'),
            (true, true) => Ok('C'),
            (false, true) => refuse("a conjugate that is not transposed"),
        }
    }

    fn is_transposed(&self, matrix: &str, plain: [u32; 3]) -> Supported<bool> {
        let Some(given) = self.whole.key(&format!("IndexAssignments{matrix}")).given() else {
            return Ok(self.is_on(&format!("Transpose{matrix}")));
        };
        let mut indices = Vec::new();
        for index in given.items()? {
            indices.push(index.number(0..=63)?);
        }

        let [rows, columns, batch] = plain;
        if indices == plain {
            Ok(false)
        } else if indices == [columns, rows, batch] {
            Ok(true)
        } else {
            refuse("a contraction that is no batched GEMM")
        }
    }
}

/// Whether the templates have all of a kind's types, and can convert between them.
fn has_sound_types(kind: &Kind) -> bool {
    let inputs = [kind.stored, kind.multiplied].concat();
    let mut all = inputs.clone();
    all.push(kind.output);
    all.extend(kind.features.aux);
    if kind.compute.is_complex() {
        return all.iter().all(|ty| *ty == kind.compute);
    }

    let is_real = |ty: &DataType| ty.bits >= 8 && !ty.is_complex() && ty.name != "i8x4";
    let is_like_the_sum = |ty: &DataType| ty.is_integer() == kind.sum().is_integer();
    let needs_f32 = kind.features.is_gradient || kind.features.has_amax;
    all.iter().all(is_real)
        && inputs.iter().all(is_like_the_sum)
        && !kind.trans.contains(&'C')
        && kind.compute != XF32
        && (kind.compute == F32 || !needs_f32)
}
