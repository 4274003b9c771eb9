//! A logic file's `ProblemType`.

use crate::Result;
use crate::create::kernel::Kind;
use crate::create::located::Located;
use crate::data_type::{BF16, DataType, F16, F32, F64};

/// Problem types with any of these on are something else than a plain product.
const REFUSED: [&str; 9] = [
    "GroupedGemm",
    "Gradient",
    "Sparse",
    "UseInitialStrides",
    "UseInitialStridesAB",
    "UseInitialStridesCD",
    "SwizzleTensorA",
    "SwizzleTensorB",
    "StochasticRounding",
];
/// rocBLAS's arguments have no place for these.
const EPILOGUES: [&str; 8] = [
    "UseBias",
    "Activation",
    "UseE",
    "UseScaleAB",
    "UseScaleCD",
    "UseScaleAlphaVec",
    "OutputAmaxD",
    "F32XdlMathOp",
];

/// The indices of A and of B when they are not transposed.
const PLAIN_A: [u32; 3] = [0, 3, 2];
const PLAIN_B: [u32; 3] = [3, 1, 2];

/// A value that is well formed, but of which the error says what cannot be generated.
type Supported<T> = std::result::Result<T, String>;

/// A problem type that is well formed.
pub struct ProblemType<'a> {
    whole: &'a Located<'a>,
    main: Supported<DataType>,
    a: Supported<DataType>,
    b: Supported<DataType>,
    d: Supported<DataType>,
    /// Whether each is transposed. It is `None` if its indices are not those of a matrix.
    transposed: [Option<bool>; 2],
}

impl<'a> ProblemType<'a> {
    pub fn read(whole: &'a Located<'a>) -> Result<Self> {
        let main = read_data_type(&whole.key("DataType"))?;
        let type_or_main = |key: &str| match whole.key(key).given() {
            Some(given) => read_data_type(&given),
            None => Ok(main.clone()),
        };
        Ok(Self {
            whole,
            a: type_or_main("DataTypeA")?,
            b: type_or_main("DataTypeB")?,
            d: type_or_main("DestDataType")?,
            transposed: [
                is_transposed(whole, "A", PLAIN_A)?,
                is_transposed(whole, "B", PLAIN_B)?,
            ],
            main,
        })
    }

    /// The kind of kernel that it takes. A file can be marked `Fp16AltImpl` outside its problem type.
    pub fn kind(self, is_marked_alternative: bool) -> Supported<Kind> {
        let is_on = |key: &str| self.whole.key(key).is_on();
        let input = self.main?;
        let a = self.a?;
        let b = self.b?;
        let output = self.d?;

        let sums_in_f32 = input == BF16 || input == F16 && is_on("HighPrecisionAccumulate");
        let compute = if sums_in_f32 { F32 } else { input };
        let has_known_inputs = [F32, F64, F16, BF16].contains(&input) && a == input && b == input;
        if !has_known_inputs || ![input, compute].contains(&output) {
            return Err(format!("{} times {} into {}", a.name, b.name, output.name));
        }

        if let Some(key) = REFUSED.into_iter().find(|key| is_on(key)) {
            return Err(key.into());
        }
        if is_marked_alternative || is_on("Fp16AltImpl") {
            return Err("Fp16AltImpl".into());
        }
        let [Some(a_transposed), Some(b_transposed)] = self.transposed else {
            return Err("a contraction that is no batched GEMM".into());
        };

        let strided = self.whole.key("StridedBatched").given();
        Ok(Kind {
            transposed: [a_transposed, b_transposed],
            input,
            output,
            compute,
            pointer_array: strided.is_some_and(|strided| !strided.is_on()),
        })
    }
}

/// The epilogues that a problem type asks for, and does not get.
pub fn epilogues(problem: &Located) -> impl Iterator<Item = &'static str> {
    EPILOGUES.into_iter().filter(|key| problem.key(key).is_on())
}

fn read_data_type(given: &Located) -> Result<Supported<DataType>> {
    if let Some(ty) = given.value.as_str().and_then(DataType::from_name) {
        return Ok(Ok(ty));
    }
    let Ok(number) = given.number(0..=255) else {
        return Err(given.expected("a data type's number or name"));
    };
    Ok(DataType::from_number(number.into()).ok_or(format!("data type {number}")))
}

fn is_transposed(problem: &Located, matrix: &str, plain: [u32; 3]) -> Result<Option<bool>> {
    let Some(given) = problem.key(&format!("IndexAssignments{matrix}")).given() else {
        return Ok(Some(problem.key(&format!("Transpose{matrix}")).is_on()));
    };
    let mut indices = Vec::new();
    for index in given.items()? {
        indices.push(index.number(0..=63)?);
    }

    let [rows, columns, batch] = plain;
    if indices == plain {
        Ok(Some(false))
    } else if indices == [columns, rows, batch] {
        Ok(Some(true))
    } else {
        Ok(None)
    }
}
