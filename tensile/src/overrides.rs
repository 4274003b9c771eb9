//! The files that tell rocBLAS and hipBLASLt which solution to take for a problem.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::blas::Blas;
use crate::data_type::DataType;
use crate::gemm::Problem;
use crate::{Result, document};

const ROCBLAS_COLUMNS: &str = "transA,transB,M,N,batch_count,K,alpha,beta,lda,ldb,ldc";
const ROCBLAS_STRIDES: &str = "stride_a,stride_b,stride_c";
const ROCBLAS_TYPES: &str = "input_type,output_type,compute_type,solution_index";
const HIPBLASLT_COLUMNS: &str =
    "transA,transB,batch_count,m,n,k,a_type,b_type,c_type,compute_type,solution_index";

/// What one row of a file asks for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Override {
    /// Its line in the file.
    pub line: usize,
    trans: String,
    /// M, N, K and the batch count.
    sizes: [u32; 4],
    input_type: String,
    output_type: String,
    /// The solution's index in its library.
    pub index: i64,
}

impl Override {
    /// Whether it has a problem's transposes, sizes and types.
    pub fn is_for(&self, problem: &Problem) -> bool {
        let is_named = |name: &str, ty| DataType::from_name(name.trim_end_matches("_r")) == ty;
        self.trans
            .eq_ignore_ascii_case(&String::from_iter(problem.trans))
            && problem.k.map(|k| [problem.m, problem.n, k, problem.batch]) == Some(self.sizes)
            && is_named(&self.input_type, Some(problem.types.a))
            && is_named(&self.output_type, problem.types.d)
    }
}

/// Its file. rocBLAS's gives a solution as its index plus 1, in every version. hipBLASLt's has a heading
/// above each row.
impl Blas {
    /// The library that a kernel is from.
    pub fn of(is_lite: bool) -> Self {
        if is_lite {
            Self::Hipblaslt
        } else {
            Self::Rocblas
        }
    }

    /// The variable that names the file.
    pub fn variable(self) -> &'static str {
        match self {
            Self::Rocblas => "ROCBLAS_TENSILE_GEMM_OVERRIDE_PATH",
            Self::Hipblaslt => "HIPBLASLT_TUNING_OVERRIDE_FILE",
        }
    }

    /// The variable that names the folder of the library whose solutions the file means.
    pub const fn library_variable(self) -> &'static str {
        match self {
            Self::Rocblas => "ROCBLAS_TENSILE_LIBPATH",
            Self::Hipblaslt => "HIPBLASLT_TENSILE_LIBPATH",
        }
    }

    /// How a file starts. hipBLASLt ignores one that does not have its own `revision`.
    pub fn preamble(self, revision: &str) -> String {
        match self {
            Self::Rocblas => String::new(),
            Self::Hipblaslt => format!("Git Version: {revision}\n"),
        }
    }

    /// The heading and the row that give a problem the solution with this index in its library. It
    /// is `None` if the format cannot say that.
    pub fn entry(self, problem: &Problem, index: i64) -> Option<String> {
        let Problem {
            m,
            n,
            batch,
            types,
            trans: [trans_a, trans_b],
            ..
        } = problem;
        let k = problem.k?;
        let [a, b, d, compute] =
            [types.a, types.b, types.d?, types.compute].map(DataType::bench_name);
        if self == Self::Hipblaslt {
            // It takes the index 0 to mean none.
            let compute = crate::bench::hipblaslt_compute_type(types);
            let row =
                format!("{trans_a},{trans_b},{batch},{m},{n},{k},{a},{b},{d},{compute},{index}");
            return (index > 0).then(|| format!("{HIPBLASLT_COLUMNS}\n{row}\n"));
        }

        let [[lda, stride_a], [ldb, stride_b], [ldc, stride_c]] = [
            problem.strides[0]?,
            problem.strides[1]?,
            problem.strides[2]?,
        ];
        let [alpha, beta] = [problem.alpha()[0], problem.beta()[0]];
        let mut heading = ROCBLAS_COLUMNS.to_string();
        let mut row =
            format!("{trans_a},{trans_b},{m},{n},{batch},{k},{alpha},{beta},{lda},{ldb},{ldc}");
        if !problem.pointer_array {
            heading += &format!(",{ROCBLAS_STRIDES}");
            row += &format!(",{stride_a},{stride_b},{stride_c}");
        }
        Some(format!(
            "{heading},{ROCBLAS_TYPES}\n{row},{a},{d},{compute},{}\n",
            index + 1
        ))
    }

    /// The rows of a file. As in the libraries, a line that is no row is passed over.
    pub fn read(self, path: &Path) -> Result<Vec<Override>> {
        let text = document::decode_text(&document::read_bytes(path)?);
        let mut heading = Vec::new();
        let mut rows = Vec::new();
        for (number, line) in (1..).zip(text.lines()) {
            let cells = Vec::from_iter(line.split(',').map(str::trim));
            // hipBLASLt's tool may put the number of a solution before the first column's name.
            if cells[0].ends_with("transA") {
                heading = cells;
                continue;
            }
            rows.extend(match self {
                Self::Rocblas => rocblas_row(number, &cells),
                Self::Hipblaslt => hipblaslt_row(number, &heading, &cells),
            });
        }
        Ok(rows)
    }
}

fn parse_sizes(cells: [&str; 4]) -> Option<[u32; 4]> {
    let [m, n, k, batch] = cells.map(|cell| cell.parse().ok());
    Some([m?, n?, k?, batch?])
}

fn rocblas_row(line: usize, cells: &[&str]) -> Option<Override> {
    let [
        trans_a,
        trans_b,
        m,
        n,
        batch,
        k,
        ..,
        input,
        output,
        _compute,
        number,
    ] = *cells
    else {
        return None;
    };
    Some(Override {
        line,
        trans: [trans_a, trans_b].concat(),
        sizes: parse_sizes([m, n, k, batch])?,
        input_type: input.into(),
        output_type: output.into(),
        index: number.parse::<i64>().ok()?.saturating_sub(1),
    })
}

fn hipblaslt_row(line: usize, heading: &[&str], cells: &[&str]) -> Option<Override> {
    let cell = |name: &str| {
        let place = heading.iter().position(|own| *own == name)?;
        cells.get(place).copied()
    };
    Some(Override {
        line,
        trans: [cells[0], cell("transB")?].concat(),
        sizes: parse_sizes([cell("m")?, cell("n")?, cell("k")?, cell("batch_count")?])?,
        input_type: cell("a_type")?.into(),
        output_type: cell("c_type")?.into(),
        index: cell("solution_index")?.parse().ok()?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gemm::samples::{Launch, SGEMM};

    #[test]
    fn an_entry_is_read_back_for_its_problem_alone() {
        let problem = Launch::assembly().problem(SGEMM).unwrap();
        let other = Launch::assembly()
            .changed("SizesSum0", 81)
            .problem(SGEMM)
            .unwrap();
        for format in [Blas::Rocblas, Blas::Hipblaslt] {
            let text = format.preamble("") + &format.entry(&problem, 77).unwrap();
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, text.replace('\n', "\r\n\r\n")).unwrap();

            let rows = format.read(file.path()).unwrap();
            assert_eq!(rows.len(), 1);
            assert_eq!(rows[0].index, 77);
            assert!(rows[0].is_for(&problem));
            assert!(!rows[0].is_for(&other));
        }
    }
}
