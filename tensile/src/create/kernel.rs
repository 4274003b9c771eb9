//! The kernel of a solution: its tiling, its name and its source.

use std::collections::BTreeSet;

use crate::data_type::DataType;

const TEMPLATE: &str = include_str!("gemm.hip");
const LDS_BYTES: u32 = 64 << 10;
/// More sums than this for each thread take minutes to compile, and fit in no GPU's registers.
const THREAD_TILE_LIMIT: u32 = 512;

/// A kind of problem that kernels can be generated for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind {
    pub transposed: [bool; 2],
    pub input: DataType,
    pub output: DataType,
    pub compute: DataType,
    pub pointer_array: bool,
}

impl Kind {
    pub fn operands(&self) -> String {
        format!(
            "{}_{}",
            if self.transposed[0] { "Alik" } else { "Ailk" },
            if self.transposed[1] { "Bjlk" } else { "Bljk" }
        )
    }

    pub fn operation(&self) -> String {
        format!("Contraction_l_{}_Cijk_Dijk", self.operands())
    }

    pub fn sums_wider(&self) -> bool {
        self.compute != self.input
    }
}

/// How a kernel divides its work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tiling {
    pub tile: [u32; 2],
    pub depth: u32,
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
        if count > 1024 {
            return Err(format!(
                "its workgroup has {count} work-items; the limit is 1024"
            ));
        }
        let shapes = (1..=count)
            .filter(|rows| count.is_multiple_of(*rows))
            .map(|rows| [rows, count / rows]);
        let cost = |threads: &[u32; 2]| {
            let [rows, columns] = Self {
                tile,
                depth,
                threads: *threads,
            }
            .thread_tile();
            (rows * columns, *threads != workgroup[..2], rows + columns)
        };
        let threads = shapes.min_by_key(cost).unwrap_or([count, 1]);
        if cost(&threads).0 > THREAD_TILE_LIMIT {
            return Err(format!(
                "each of its threads would have {} sums; the limit is {THREAD_TILE_LIMIT}",
                cost(&threads).0
            ));
        }
        let fitting = (LDS_BYTES - 64) / ((tile[0] + tile[1]) * kind.input.bits / 8);
        let depth = if depth <= fitting {
            depth
        } else {
            1 << fitting
                .checked_ilog2()
                .ok_or("its tile does not fit in LDS")?
        };
        Ok(Self {
            tile,
            depth,
            threads,
        })
    }

    pub fn thread_tile(&self) -> [u32; 2] {
        [0, 1].map(|axis| self.tile[axis].div_ceil(self.threads[axis]))
    }
}

pub type Kernel = (Kind, Tiling);

/// Gives kernels the shortest names that tell them apart.
pub struct Namer {
    needs_shape: bool,
}

impl Namer {
    pub fn new(all: &BTreeSet<Kernel>) -> Self {
        let tiles: BTreeSet<_> = all
            .iter()
            .map(|(kind, tiling)| (kind, tiling.tile, tiling.depth))
            .collect();
        Self {
            needs_shape: tiles.len() < all.len(),
        }
    }

    pub fn name(&self, (kind, tiling): &Kernel) -> String {
        let [input, output, compute] = [kind.input, kind.output, kind.compute].map(|ty| ty.code);
        let types = if kind.sums_wider() {
            format!("{input}{output}{compute}_BH")
        } else {
            format!("{input}B")
        };
        let Tiling {
            tile: [m, n],
            depth,
            threads: [rows, columns],
        } = tiling;
        let shape = if self.needs_shape {
            format!("_WG{rows}_{columns}_1")
        } else {
            String::new()
        };
        format!(
            "Cijk_{}_{types}{}_MT{m}x{n}x{depth}_SN{shape}",
            kind.operands(),
            if kind.pointer_array { "_GB" } else { "" }
        )
    }

    /// A source file with these kernels.
    pub fn source(&self, kernels: &[Kernel]) -> String {
        let line = |kernel @ (
            kind,
            Tiling {
                tile: [m, n],
                depth,
                threads: [rows, columns],
            },
        ): &Kernel| {
            let (form, [a, b]) = (
                if kind.pointer_array {
                    "POINTER_ARRAY"
                } else {
                    "STRIDED"
                },
                kind.transposed,
            );
            let types = [kind.input, kind.output, kind.compute]
                .map(|ty| ty.name)
                .join(", ");
            format!(
                "{form}_GEMM({}, {}, {types}, {a}, {b}, {m}, {n}, {depth}, {rows}, {columns})\n",
                self.name(kernel),
                rows * columns
            )
        };
        // rocBLAS wants a file of helper kernels, and these kernels need no helper.
        let placeholder = kernels
            .is_empty()
            .then(|| "KERNEL(no_helper_is_needed, 64)() {}\n".to_string());
        [TEMPLATE.to_string()]
            .into_iter()
            .chain(kernels.iter().map(line))
            .chain(placeholder)
            .collect()
    }
}
