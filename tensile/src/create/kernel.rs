//! The kernel of a solution: its tiling, its name and its source.

use std::collections::BTreeSet;

use crate::data_type::DataType;

const TEMPLATE: &str = include_str!("gemm.hip");
/// The bytes of LDS that the two tiles may take, which leaves room for their alignment.
const LDS_BYTES: u32 = (64 << 10) - 64;
const WORKGROUP_LIMIT: u32 = 1024;
/// More sums than this for each thread take minutes to compile, and fit in no GPU's registers.
const THREAD_TILE_LIMIT: u32 = 512;

/// A kind of problem that kernels can be generated for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind {
    /// Whether A is transposed, and whether B is.
    pub transposed: [bool; 2],
    pub input: DataType,
    pub output: DataType,
    pub compute: DataType,
    pub pointer_array: bool,
}

impl Kind {
    /// The transposes, as names spell them.
    fn operands(&self) -> String {
        let a = if self.transposed[0] { "Alik" } else { "Ailk" };
        let b = if self.transposed[1] { "Bjlk" } else { "Bljk" };
        format!("{a}_{b}")
    }

    /// The identifier by which rocBLAS looks its transposes up.
    pub fn operation(&self) -> String {
        format!("Contraction_l_{}_Cijk_Dijk", self.operands())
    }

    /// What Tensile calls high-precision accumulation.
    pub fn sums_wider(&self) -> bool {
        self.compute != self.input
    }
}

/// How a kernel divides its work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tiling {
    /// The rows and columns of D that one workgroup makes.
    pub tile: [u32; 2],
    /// Its step in K.
    pub depth: u32,
    /// Its rows and columns of threads.
    pub threads: [u32; 2],
}

impl Tiling {
    /// The workgroup keeps its shape where that divides the tile. Where it was shaped for matrix
    /// instructions or split sums, it keeps its size and gets the shape that suits the tile best.
    pub fn new(
        kind: &Kind,
        tile: [u32; 2],
        depth: u32,
        workgroup: [u32; 3],
    ) -> Result<Self, String> {
        let count: u32 = workgroup.iter().product();
        if count > WORKGROUP_LIMIT {
            return Err(format!(
                "its workgroup has {count} work-items; the limit is {WORKGROUP_LIMIT}"
            ));
        }

        // The best shape has the fewest sums for each thread; then it is the one that was asked
        // for; then it has the fewest reads.
        let cost = |threads: &[u32; 2]| {
            let [rows, columns] = thread_tile(tile, *threads);
            (rows * columns, *threads != workgroup[..2], rows + columns)
        };
        let threads = (1..=count)
            .filter(|rows| count.is_multiple_of(*rows))
            .map(|rows| [rows, count / rows])
            .min_by_key(cost)
            .unwrap_or([count, 1]);

        let sums: u32 = thread_tile(tile, threads).iter().product();
        if sums > THREAD_TILE_LIMIT {
            return Err(format!(
                "each of its threads would have {sums} sums; the limit is {THREAD_TILE_LIMIT}"
            ));
        }

        let depth = fit_depth(kind, tile, depth).ok_or("its tile does not fit in LDS")?;
        Ok(Self {
            tile,
            depth,
            threads,
        })
    }

    /// The rows and columns of sums that each thread has.
    pub fn thread_tile(&self) -> [u32; 2] {
        thread_tile(self.tile, self.threads)
    }
}

fn thread_tile(tile: [u32; 2], threads: [u32; 2]) -> [u32; 2] {
    [0, 1].map(|axis| tile[axis].div_ceil(threads[axis]))
}

/// The depth that was asked for if LDS has room for it, or else the largest power of two that fits.
fn fit_depth(kind: &Kind, [rows, columns]: [u32; 2], depth: u32) -> Option<u32> {
    let bytes_per_step = (rows + columns) * kind.input.bits / 8;
    let most = LDS_BYTES / bytes_per_step;
    if depth <= most {
        return Some(depth);
    }
    Some(1 << most.checked_ilog2()?)
}

/// One kernel. Solutions that differ only in what is not honoured share one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kernel {
    pub kind: Kind,
    pub tiling: Tiling,
}

/// Gives kernels the shortest names that tell them apart.
pub struct Namer {
    /// Whether some kernels differ only in the shape of their workgroups.
    needs_shape: bool,
}

impl Namer {
    pub fn new(all: &BTreeSet<Kernel>) -> Self {
        let without_shapes: BTreeSet<_> = all
            .iter()
            .map(|Kernel { kind, tiling }| (kind, tiling.tile, tiling.depth))
            .collect();
        Self {
            needs_shape: without_shapes.len() < all.len(),
        }
    }

    pub fn name(&self, Kernel { kind, tiling }: &Kernel) -> String {
        let mut name = format!("Cijk_{}_{}", kind.operands(), kind.input.code);
        if kind.sums_wider() {
            name += &format!("{}{}_BH", kind.output.code, kind.compute.code);
        } else {
            name += "B";
        }
        if kind.pointer_array {
            name += "_GB";
        }

        let [m, n] = tiling.tile;
        name += &format!("_MT{m}x{n}x{}_SN", tiling.depth);
        if self.needs_shape {
            let [rows, columns] = tiling.threads;
            name += &format!("_WG{rows}_{columns}_1");
        }
        name
    }

    /// A source file with these kernels.
    pub fn source(&self, kernels: &[Kernel]) -> String {
        let mut source = TEMPLATE.to_string();
        for kernel in kernels {
            source += &self.definition(kernel);
        }
        // rocBLAS wants a file of helper kernels, and these kernels need no helper.
        if kernels.is_empty() {
            source += "KERNEL(no_helper_is_needed, 64)() {}\n";
        }
        source
    }

    /// The use of one of the template's macros that defines a kernel.
    fn definition(&self, kernel: &Kernel) -> String {
        let Kernel { kind, tiling } = kernel;
        let form = if kind.pointer_array {
            "POINTER_ARRAY"
        } else {
            "STRIDED"
        };
        let name = self.name(kernel);
        let types = [kind.input.name, kind.output.name, kind.compute.name].join(", ");
        let [a, b] = kind.transposed;
        let [m, n] = tiling.tile;
        let depth = tiling.depth;
        let [rows, columns] = tiling.threads;
        let threads = rows * columns;
        format!(
            "{form}_GEMM({name}, {threads}, {types}, {a}, {b}, {m}, {n}, {depth}, {rows}, {columns})\n"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data_type::F64;

    const DGEMM: Kind = Kind {
        transposed: [false, true],
        input: F64,
        output: F64,
        compute: F64,
        pointer_array: false,
    };

    #[test]
    fn a_workgroup_and_a_depth_change_only_if_they_must() {
        let kept = Tiling::new(&DGEMM, [64, 64], 24, [32, 8, 1]).unwrap();
        assert_eq!(kept.threads, [32, 8]);
        assert_eq!(kept.depth, 24);

        let changed = Tiling::new(&DGEMM, [128, 128], 64, [16, 4, 4]).unwrap();
        assert_eq!(changed.threads, [16, 16]);
        assert_eq!(changed.depth, 16);
    }
}
