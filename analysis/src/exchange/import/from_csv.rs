//! rocprofv3's CSV files, in its own dialect or that of `rocpd convert`, or saved again by a spreadsheet.

use std::io::BufRead;
use std::path::{Path, PathBuf};

use csv::{ByteRecord, ReaderBuilder};
use hsatap_format::entry::Agent;
use hsatap_format::record::Dispatch;

use super::numbers::{looks_rounded, whole};
use super::quotes::Mended;
use super::{BY_TYPE, Group, Job, Names, Region, Work};
use crate::exchange::csv_text::unguarded;

/// How far down the header may be.
const HEADER_LINES: usize = 20;
/// What ends a file's name after the prefix that the files of one process share.
const KINDS: [&str; 9] = [
    "kernel_",
    "hip_api_",
    "hip_",
    "hsa_api_",
    "marker_api_",
    "memory_copy_",
    "regions_",
    "agent_",
    "domain_",
];

type Result<T> = std::result::Result<T, String>;

/// The path up to the end of that prefix, and the process ID if the prefix is one.
pub fn stem_of(path: &Path) -> (PathBuf, Option<u32>) {
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    let prefix = &name[..KINDS
        .iter()
        .filter_map(|kind| name.rfind(kind))
        .max()
        .unwrap_or(0)];
    (
        path.with_file_name(prefix),
        prefix
            .split(['_', '-'])
            .next()
            .and_then(|pid| pid.parse().ok()),
    )
}

fn key(heading: &[u8]) -> String {
    heading
        .iter()
        .filter(|byte| byte.is_ascii_alphanumeric())
        .map(|byte| byte.to_ascii_lowercase() as char)
        .collect()
}

struct Row<'a> {
    columns: &'a [String],
    cells: &'a ByteRecord,
}

impl Row<'_> {
    fn text(&self, column: &str) -> Option<std::borrow::Cow<'_, str>> {
        let is_it = |own: &String| {
            own.bytes().eq(column
                .bytes()
                .filter(|byte| *byte != b'_')
                .map(|byte| byte.to_ascii_lowercase()))
        };
        Some(String::from_utf8_lossy(
            self.cells
                .get(self.columns.iter().position(is_it)?)?
                .trim_ascii(),
        ))
        .filter(|text| !text.is_empty())
    }

    fn name(&self, columns: &[&str], names: &mut Names) -> Result<std::rc::Rc<str>> {
        let found = columns
            .iter()
            .find_map(|column| self.text(column))
            .ok_or_else(|| format!("{} is missing", columns[0]))?;
        Ok(names.get(
            unguarded(&found)
                .trim_end_matches(".kd")
                .trim_end_matches(" [clone .kd]"),
        ))
    }

    fn optional<T: TryFrom<u64>>(&self, column: &str) -> Result<Option<T>> {
        let read = |text: &str| {
            whole(text).and_then(|number| {
                number
                    .try_into()
                    .map_err(|_| format!("{number} is too large"))
            })
        };
        self.text(column)
            .map(|text| read(&text).map_err(|cause| format!("{column}: {cause}")))
            .transpose()
    }

    fn number<T: TryFrom<u64>>(&self, column: &str) -> Result<T> {
        self.optional(column)?
            .ok_or_else(|| format!("{column} is missing"))
    }

    /// `Agent 4`, `GPU 0`, or a bare number.
    fn agent(&self, column: &str) -> Result<u32> {
        let text = self
            .text(column)
            .ok_or_else(|| format!("{column} is missing"))?;
        let number = whole(text.trim_start_matches(|c: char| !c.is_ascii_digit()))
            .ok()
            .and_then(|number| u32::try_from(number).ok())
            .filter(|number| *number < BY_TYPE);
        let by_type = text
            .get(1..3)
            .is_some_and(|letters| letters.eq_ignore_ascii_case("PU"));
        number
            .map(|number| number + if by_type { BY_TYPE } else { 0 })
            .ok_or_else(|| format!("{column}: `{text}` is not an agent"))
    }

    fn span(&self) -> Result<(u64, u64)> {
        Ok((
            self.number("Start_Timestamp")?,
            self.number("End_Timestamp")?,
        ))
    }

    fn work(&self, job: Job) -> Result<Work> {
        let (tid, correlation, stream) = (
            self.optional("Thread_Id")?,
            self.optional("Correlation_Id")?.unwrap_or(0),
            self.optional("Stream_Id")?,
        );
        Ok(Work {
            job,
            tid,
            correlation,
            stream,
            span: self.span()?,
        })
    }

    fn launch(&self, names: &mut Names) -> Result<Work> {
        let registers = [
            self.optional("VGPR_Count")?,
            self.optional("Accum_VGPR_Count")?,
            self.optional("SGPR_Count")?,
        ];
        let either = |new: &str, old: &str| {
            Ok::<u32, String>(self.optional(new)?.or(self.optional(old)?).unwrap_or(0))
        };
        let sizes = Dispatch {
            workgroup: [
                self.number("Workgroup_Size_X")?,
                self.number("Workgroup_Size_Y")?,
                self.number("Workgroup_Size_Z")?,
            ],
            grid: [
                self.number("Grid_Size_X")?,
                self.number("Grid_Size_Y")?,
                self.number("Grid_Size_Z")?,
            ],
            lds: either("LDS_Block_Size", "Group_Segment_Size")?,
            scratch: either("Scratch_Size", "Private_Segment_Size")?,
            ..Dispatch::default()
        };
        self.work(Job::Launch(
            (self.name(&["Kernel_Name"], names)?, registers),
            self.agent("Agent_Id")?,
            self.optional("Queue_Id")?.unwrap_or(0),
            sizes,
        ))
    }

    fn copy(&self) -> Result<Work> {
        let direction = self.text("Direction").unwrap_or_default().to_uppercase();
        let (from, to) = direction
            .split_once("_TO_")
            .ok_or_else(|| format!("Direction: `{direction}` is not a direction"))?;
        let sides = [
            (self.agent("Source_Agent_Id")?, from.ends_with("DEVICE")),
            (self.agent("Destination_Agent_Id")?, to == "DEVICE"),
        ];
        self.work(Job::Copy(sides, self.optional("Bytes")?))
    }

    /// `None` for a domain that hsatap does not have, such as RCCL.
    fn region(&self, names: &mut Names) -> Result<Option<Region>> {
        let domain = ["Domain", "Category"]
            .iter()
            .find_map(|column| self.text(column))
            .ok_or("Domain is missing")?
            .to_uppercase();
        let Some(api) = ["hip", "hsa", "marker"]
            .into_iter()
            .find(|api| domain.starts_with(&api.to_uppercase()))
        else {
            return Ok(None);
        };
        let name = if api == "marker" {
            names.get(unguarded(&self.text("Function").unwrap_or_default()))
        } else {
            self.name(&["Function", "Name"], names)?
        };
        let (pid, tid, correlation) = (
            self.number("Process_Id")?,
            self.number("Thread_Id")?,
            self.optional("Correlation_Id")?.unwrap_or(0),
        );
        Ok(Some(Region {
            api,
            name,
            pid,
            tid,
            correlation,
            span: self.span()?,
        }))
    }

    fn description(&self) -> Result<Agent> {
        let (text, number) = (
            |column| self.text(column).unwrap_or_default().into_owned(),
            |column| self.optional(column).map(Option::unwrap_or_default),
        );
        let is_gpu = text("Agent_Type").eq_ignore_ascii_case("GPU");
        let (target, product) = (
            if is_gpu { text("Name") } else { String::new() },
            text("Product_Name"),
        );
        let (node, compute_units) = (
            self.optional("Logical_Node_Id")?
                .map_or_else(|| self.number("Node_Id"), Ok)?,
            number("Cu_Count")?,
        );
        Ok(Agent {
            is_gpu,
            node,
            target,
            product,
            compute_units,
            wave_size: number("Wave_Front_Size")?,
            ..Agent::default()
        })
    }
}

/// The header's delimiter, if a line is the header of a file that rocprofv3 writes.
fn delimiter_of(line: &[u8]) -> Option<u8> {
    let has_heading = |delimiter: &u8| {
        line.split(|byte| byte == delimiter).any(|heading| {
            ["starttimestamp", "agenttype", "totaldurationns"].contains(&&*key(heading))
        })
    };
    b",;\t|".iter().copied().find(has_heading)
}

/// Reads a file into its group. Returns a remark about it, if there is one.
pub fn read(
    mut input: impl BufRead,
    group: &mut Group,
    names: &mut Names,
) -> Result<Option<String>> {
    let start = input.fill_buf().map_err(|error| error.to_string())?;
    // The reader counts a line at its LF, which after a CR it has yet to see.
    let uncounted = u64::from(start.windows(2).any(|pair| pair == b"\r\n"));
    let header = start
        .split_inclusive(|byte| b"\r\n".contains(byte))
        .filter(|line| *line != b"\n")
        .take(HEADER_LINES)
        .find_map(delimiter_of);
    let delimiter = header
        .ok_or("not rocprofv3's CSV or JSON: no header with Start_Timestamp in its first lines")?;
    let mut reader = ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(Mended::new(input));
    let (mut cells, mut columns) = (ByteRecord::new(), Vec::<String>::new());
    let (before, mut skipped) = ((group.work.len(), group.regions.len()), 0);
    while reader
        .read_byte_record(&mut cells)
        .map_err(|error| error.to_string())?
    {
        let is_header = || {
            cells.iter().any(|cell| {
                cell.len() < 20
                    && ["starttimestamp", "agenttype", "totaldurationns"].contains(&&*key(cell))
            })
        };
        if cells.iter().all(|cell| cell.trim_ascii().is_empty())
            || columns.is_empty() && !is_header()
        {
            continue;
        } else if columns.is_empty()
            || cells
                .iter()
                .map(key)
                .take(2)
                .eq(columns.iter().take(2).cloned())
                && is_header()
        {
            columns = cells.iter().map(key).collect();
            continue;
        }
        let (row, has) = (
            Row {
                columns: &columns,
                cells: &cells,
            },
            |column: &str| columns.iter().any(|own| own == column),
        );
        let added = match () {
            () if cells
                .iter()
                .skip(columns.len())
                .any(|cell| !cell.is_empty()) =>
            {
                Err(format!(
                    "{} cells under {} headings",
                    cells.len(),
                    columns.len()
                ))
            }
            () if has("totaldurationns") => {
                return Ok(Some(
                    "skipped: it holds only statistics; import the _trace.csv files".into(),
                ));
            }
            () if has("countername") => {
                return Ok(Some(
                    "skipped: it holds counters; import the _trace.csv files".into(),
                ));
            }
            () if has("agenttype") => row
                .description()
                .map(|agent| _ = group.agents.insert(agent.node, agent)),
            () if has("kernelname") => row.launch(names).map(|work| group.work.push(work)),
            () if has("direction") => row.copy().map(|work| group.work.push(work)),
            () if has("domain") || has("category") => row.region(names).map(|region| {
                (
                    skipped += u64::from(region.is_none()),
                    group.regions.extend(region),
                )
                    .1
            }),
            () => {
                return Ok(Some(
                    "skipped: it holds no calls, kernels, copies or markers".into(),
                ));
            }
        };
        added.map_err(|cause| {
            format!(
                "line {}: {cause}",
                cells.position().map_or(0, csv::Position::line) + uncounted
            )
        })?;
    }
    let spans: Vec<(u64, u64)> = group.work[before.0..]
        .iter()
        .map(|work| work.span)
        .chain(group.regions[before.1..].iter().map(|region| region.span))
        .take(100)
        .collect();
    let rounded = spans.len() >= 4
        && spans
            .iter()
            .all(|span| looks_rounded(span.0) && looks_rounded(span.1));
    let rounded = rounded.then(|| "its timestamps have only 15 digits that count, as a spreadsheet leaves them, so times are a little off".into());
    Ok(rounded.or((skipped > 0)
        .then(|| format!("skipped {skipped} rows of APIs other than HIP, HSA and ROCTx"))))
}
