//! A logic file's solutions, and the table that gives them their sizes.

use std::collections::{BTreeMap, BTreeSet};

use crate::Result;
use crate::create::kernel::Tiling;
use crate::create::kind::Kind;
use crate::create::located::Located;

/// A setting that the portable kernel does without.
struct Tuning {
    key: &'static str,
    meaning: &'static str,
    /// The value at which it is off, besides 0.
    off: f64,
}

const fn tuning(key: &'static str, meaning: &'static str, off: f64) -> Tuning {
    Tuning { key, meaning, off }
}

const TUNINGS: [Tuning; 12] = [
    tuning("GlobalSplitU", "split-K", 1.0),
    tuning("LocalSplitU", "split-K within a workgroup", 1.0),
    tuning("StreamK", "stream-K", 0.0),
    tuning("PersistentKernel", "persistent workgroups", 0.0),
    tuning("MatrixInstruction", "matrix instructions", 0.0),
    tuning("WorkGroupMapping", "the order of tiles", 1.0),
    tuning("StaggerU", "a staggered start in K", 0.0),
    tuning("PrefetchGlobalRead", "prefetching", 0.0),
    tuning("DirectToLds", "loads straight to LDS", 0.0),
    tuning("VectorWidth", "vector accesses", 1.0),
    tuning("PrefetchLocalRead", "prefetching from LDS", 0.0),
    tuning("InnerUnroll", "unrolling", 1.0),
];

/// The workgroup of a solution that gives none, in a file whose default solution gives none either.
const DEFAULT_WORKGROUP: [u32; 3] = [16, 16, 1];

/// One solution, and the file's default one.
struct Solution<'a> {
    own: Located<'a>,
    default: Option<&'a Located<'a>>,
}

impl<'a> Solution<'a> {
    fn key(&self, key: &str) -> Located<'a> {
        let own = self.own.key(key);
        match self.default {
            Some(default) if own.value.is_null() => default.key(key).given().unwrap_or(own),
            _ => own,
        }
    }

    fn workgroup(&self) -> Result<[u32; 3]> {
        let given = self.key("WorkGroup");
        if given.value.is_null() && self.default.is_some() {
            return Ok(DEFAULT_WORKGROUP);
        }
        given.numbers(1..=1024)
    }
}

/// A row of the table of sizes.
#[derive(Clone)]
pub struct TunedSize {
    /// M, N, the batch count and K.
    pub sizes: [u32; 4],
    /// The position in the file of the solution for them.
    pub position: usize,
    pub speed: f64,
}

/// The solutions of one file.
#[derive(Default)]
pub struct Solutions {
    pub tilings: Vec<Tiling>,
    /// What they ask for that is not honoured, and how many of them do.
    pub unhonoured: BTreeMap<String, usize>,
    /// The processors other than the file's that they say they are for.
    pub stale_targets: BTreeSet<String>,
    /// The `SolutionIndex` of each.
    indices: Vec<u32>,
}

impl Solutions {
    pub fn read(
        list: &Located,
        default: Option<Located>,
        kind: &Kind,
        processor: Option<&str>,
    ) -> Result<Self> {
        let mut solutions = Self::default();
        for own in list.items()? {
            solutions.add_index(&own)?;
            let solution = Solution {
                own,
                default: default.as_ref(),
            };
            let stated = stated_target(&solution)?;
            solutions
                .stale_targets
                .extend(stated.filter(|stated| Some(stated.as_str()) != processor));
            solutions.add_tiling(&solution, kind)?;
        }
        if solutions.tilings.is_empty() {
            return Err(list.expected("at least one solution"));
        }
        Ok(solutions)
    }

    fn add_index(&mut self, solution: &Located) -> Result {
        let position = self.tilings.len();
        let given = solution.key("SolutionIndex");
        let index = if given.value.is_null() {
            position as u32
        } else {
            given.number(0..=u32::MAX)?
        };

        self.indices.push(index);
        Ok(())
    }

    fn add_tiling(&mut self, solution: &Solution, kind: &Kind) -> Result {
        let workgroup = solution.workgroup()?;
        let tile = [
            tile_side(solution, workgroup, 0)?,
            tile_side(solution, workgroup, 1)?,
        ];
        let depth = solution.key("DepthU").number(1..=4096)?;
        let tiling =
            Tiling::new(kind, tile, depth, workgroup).map_err(|cause| solution.own.error(cause))?;

        for Tuning { key, meaning, off } in TUNINGS {
            let given = solution.key(key);
            if given.is_on() && given.real() != Some(off) {
                self.count_unhonoured(meaning, key);
            }
        }
        if solution.key("KernelLanguage").value == "Assembly" {
            self.count_unhonoured("assembly", "KernelLanguage");
        }
        if tiling.threads != workgroup[..2] {
            self.count_unhonoured("a shape that does not suit the tile", "WorkGroup");
        }
        if tiling.depth != depth {
            self.count_unhonoured("a depth that does not fit in LDS", "DepthU");
        }

        self.tilings.push(tiling);
        Ok(())
    }

    fn count_unhonoured(&mut self, meaning: &str, key: &str) {
        *self
            .unhonoured
            .entry(format!("{meaning} ({key})"))
            .or_default() += 1;
    }

    /// Notes something that all of them ask for, and do not get.
    fn note_unhonoured_by_all(&mut self, what: String) {
        self.unhonoured.insert(what, self.tilings.len());
    }

    /// Reads the table of sizes. If there is none, each solution gets a size that suits its tile.
    pub fn read_sizes(&mut self, table: Located) -> Result<Vec<TunedSize>> {
        let mut rows = Vec::new();
        if let Some(table) = table.given() {
            rows = self.read_rows(&table.items()?)?;
        }

        if rows.is_empty() {
            let what = "selection without a table of sizes (larger tiles get larger problems)";
            self.note_unhonoured_by_all(what.into());
            for (position, Tiling { tile, depth, .. }) in self.tilings.iter().enumerate() {
                let sizes = [8 * tile[0], 8 * tile[1], 1, 32 * depth];
                rows.push(TunedSize {
                    sizes,
                    position,
                    speed: 0.0,
                });
            }
        }
        Ok(rows)
    }

    /// People name a solution by its `SolutionIndex`. Tensile goes by its position, so real files
    /// have indices that repeat, or that their tables do not use.
    fn read_rows(&self, rows: &[Located]) -> Result<Vec<TunedSize>> {
        let read_with = |positions: &BTreeMap<u32, usize>| -> Result<Vec<TunedSize>> {
            rows.iter()
                .map(|row| Self::read_row(row, positions))
                .collect()
        };
        let count = self.indices.len();
        let by_index = BTreeMap::from_iter(self.indices.iter().copied().zip(0..));
        let by_position = BTreeMap::from_iter((0..).zip(0..count));
        if by_index.len() < count {
            return read_with(&by_position);
        }
        read_with(&by_index).or_else(|error| read_with(&by_position).or(Err(error)))
    }

    /// A row is `[sizes, [solution, speed]]`, or a map with `key` and `index`.
    fn read_row(row: &Located, positions: &BTreeMap<u32, usize>) -> Result<TunedSize> {
        let [sizes, index, speed] = if row.value.is_object() {
            let index = row.key("index").given().unwrap_or(row.key("value"));
            [row.key("key"), index, row.key("speed")]
        } else {
            let choice = row.item(1, "the solution and its speed");
            [
                row.item(0, "the list of sizes"),
                choice.item(0, "the solution"),
                choice.item(1, "the speed"),
            ]
        };

        let sizes = if sizes.items()?.len() == 3 {
            let [m, n, k] = sizes.numbers(0..=u32::MAX)?;
            [m, n, 1, k]
        } else {
            sizes.numbers(0..=u32::MAX)?
        };
        let Some(&position) = positions.get(&index.number(0..=u32::MAX)?) else {
            return Err(index.expected("the SolutionIndex of one of the file's solutions"));
        };
        Ok(TunedSize {
            sizes,
            position,
            speed: speed.real().unwrap_or(0.0),
        })
    }
}

/// A side of the macro tile, which if not given is that of the workgroup times that of a thread's.
fn tile_side(solution: &Solution, workgroup: [u32; 3], axis: usize) -> Result<u32> {
    if let Some(given) = solution.key(&format!("MacroTile{axis}")).given() {
        return given.number(1..=2048);
    }
    let thread_tile: [u32; 2] = solution.key("ThreadTile").numbers(1..=512)?;
    Ok(workgroup[axis] * thread_tile[axis])
}

/// The processor that an assembly solution says it is for.
fn stated_target(solution: &Solution) -> Result<Option<String>> {
    let language = solution
        .key("KernelLanguage")
        .value
        .as_str()
        .unwrap_or_default();
    let isa = solution.key("ISA");
    if !language.eq_ignore_ascii_case("Assembly") || isa.value.is_null() {
        return Ok(None);
    }

    let [major, minor, step] = isa.numbers(0..=99)?;
    if [major, minor, step] == [0; 3] {
        return Err(
            isa.error("an assembly solution has the ISA 0,0,0; give its file's, or leave it out")
        );
    }
    Ok(Some(format!("gfx{major}{minor:x}{step:x}")))
}
