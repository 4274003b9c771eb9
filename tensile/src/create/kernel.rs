//! The kernel of a solution: its tiling and its name.

use std::collections::BTreeSet;

use super::kind::Kind;
use crate::blas::Blas;

/// The bytes of LDS that the two tiles may take, which leaves room for their alignment.
const LDS_BYTES: u32 = (64 << 10) - 64;
const WORKGROUP_LIMIT: u32 = 1024;
/// More sums than this for each thread take minutes to compile, and fit in no GPU's registers.
const THREAD_TILE_LIMIT: u32 = 512;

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
    let [a, b] = kind.factors();
    let bytes_per_step = (rows * a.bits + columns * b.bits) / 8;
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
    caller: Blas,
}

impl Namer {
    pub fn new(all: &BTreeSet<Kernel>, caller: Blas) -> Self {
        let without_shapes: BTreeSet<_> = all
            .iter()
            .map(|Kernel { kind, tiling }| (kind, tiling.tile, tiling.depth))
            .collect();
        Self {
            needs_shape: without_shapes.len() < all.len(),
            caller,
        }
    }

    pub fn name(&self, Kernel { kind, tiling }: &Kernel) -> String {
        let operands = kind.operands();
        let words = kind.words(self.caller);
        let [m, n] = tiling.tile;
        let mut name = format!("Cijk_{operands}_{words}_MT{m}x{n}x{}_SN", tiling.depth);
        if self.needs_shape {
            let [rows, columns] = tiling.threads;
            name += &format!("_WG{rows}_{columns}_1");
        }
        name
    }
}
#[cfg(test)]
mod tests {
    use super::*;
    use crate::data_type::F64;

    fn dgemm() -> Kind {
        Kind {
            trans: ['N', 'T'],
            stored: [F64; 2],
            multiplied: [F64; 2],
            is_xf32: false,
            output: F64,
            compute: F64,
            pointer_array: false,
            features: Default::default(),
        }
    }

    #[test]
    fn a_workgroup_and_a_depth_change_only_if_they_must() {
        let kept = Tiling::new(&dgemm(), [64, 64], 24, [32, 8, 1]).unwrap();
        assert_eq!(kept.threads, [32, 8]);
        assert_eq!(kept.depth, 24);

        let changed = Tiling::new(&dgemm(), [128, 128], 64, [16, 4, 4]).unwrap();
        assert_eq!(changed.threads, [16, 16]);
        assert_eq!(changed.depth, 16);
    }
}
