//! rocprofv3's CSV files, in its own dialect or that of `rocpd convert`, or saved again by a spreadsheet.

mod numbers;
mod quotes;
mod row;

use std::io::BufRead;
use std::path::{Path, PathBuf};

use csv::{ByteRecord, ReaderBuilder};

use self::numbers::looks_rounded;
use self::quotes::EscapedQuotes;
use self::row::{Row, heading_key};
use super::run::{Names, Region, Run, Work};

type Result<T> = std::result::Result<T, String>;

/// How far down the header may be.
const HEADER_LINES: usize = 20;
/// Each kind of file has a heading with one of these keys, and no row has such a cell.
const HEADER_KEYS: [&str; 3] = ["starttimestamp", "agenttype", "totaldurationns"];
/// Those headings are shorter than this, so longer cells need no look.
const HEADING_LEN_LIMIT: usize = 20;
const DELIMITERS: [u8; 4] = *b",;\t|";

/// How a file's name goes on after the prefix that the files of one process share.
const FILE_KINDS: [&str; 9] = [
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

/// How many of a file's rows are checked for rounded times, and how few cannot tell.
const ROUNDING_SAMPLE: usize = 100;
const LEAST_ROUNDING_SAMPLE: usize = 4;

/// What the paths of one process's files start with.
pub struct Prefix {
    pub path: PathBuf,
    /// The process ID, which is rocprofv3's default for the start of a name.
    pub pid: Option<u32>,
}

impl Prefix {
    pub fn of(file: &Path) -> Self {
        let name = file.file_name().unwrap_or_default();
        let name = name.to_string_lossy().to_lowercase();
        let kind_start = FILE_KINDS.iter().filter_map(|kind| name.rfind(kind)).max();
        let prefix = &name[..kind_start.unwrap_or(0)];
        let first_word = prefix.split(['_', '-']).next().unwrap_or_default();
        Self {
            path: file.with_file_name(prefix),
            pid: first_word.parse().ok(),
        }
    }
}

/// What the rows under a header are.
#[derive(Clone, Copy)]
enum Content {
    Agents,
    Launches,
    Copies,
    Regions,
    /// Nothing that can be imported, with the remark that says so.
    Unwanted(&'static str),
}

struct Header {
    /// The key of each heading.
    keys: Vec<String>,
    content: Content,
}

impl Header {
    fn new(cells: &ByteRecord) -> Self {
        let keys: Vec<String> = cells.iter().map(heading_key).collect();
        let has = |wanted: &str| keys.iter().any(|key| key == wanted);
        let content = if has("totaldurationns") {
            Content::Unwanted("skipped: it holds only statistics; import the _trace.csv files")
        } else if has("countername") {
            Content::Unwanted("skipped: it holds counters; import the _trace.csv files")
        } else if has("agenttype") {
            Content::Agents
        } else if has("kernelname") {
            Content::Launches
        } else if has("direction") {
            Content::Copies
        } else if has("domain") || has("category") {
            Content::Regions
        } else {
            Content::Unwanted("skipped: it holds no calls, kernels, copies or markers")
        };
        Self { keys, content }
    }

    /// Whether a line is this header again, as it is where files were joined with `cat`.
    fn is_repeated_by(&self, cells: &ByteRecord) -> bool {
        let first_keys = cells.iter().take(2).map(heading_key);
        first_keys.eq(self.keys.iter().take(2).map(String::as_str)) && is_header(cells)
    }
}

fn is_header_cell(cell: &[u8]) -> bool {
    HEADER_KEYS.contains(&heading_key(cell).as_str())
}

fn is_header(cells: &ByteRecord) -> bool {
    cells
        .iter()
        .any(|cell| cell.len() < HEADING_LEN_LIMIT && is_header_cell(cell))
}

/// The delimiter of the first header among the first lines of a file.
fn find_delimiter(start: &[u8]) -> Option<u8> {
    let lines = start.split_inclusive(|byte| b"\r\n".contains(byte));
    for line in lines.filter(|line| *line != b"\n").take(HEADER_LINES) {
        for delimiter in DELIMITERS {
            if line.split(|byte| *byte == delimiter).any(is_header_cell) {
                return Some(delimiter);
            }
        }
    }
    None
}

/// Reads a file into its run. Returns a remark about the file, if there is one.
pub fn read(mut input: impl BufRead, run: &mut Run, names: &mut Names) -> Result<Option<String>> {
    let start = input.fill_buf().map_err(|error| error.to_string())?;
    // The reader counts a line at its LF, which after a CR it has yet to see.
    let uncounted_lines = u64::from(start.windows(2).any(|pair| pair == b"\r\n"));
    let delimiter = find_delimiter(start)
        .ok_or("not rocprofv3's CSV or JSON: no header with Start_Timestamp in its first lines")?;
    let mut reader = ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(EscapedQuotes::new(input));

    let earlier_work = run.work.len();
    let earlier_regions = run.regions.len();
    let mut header: Option<Header> = None;
    let mut cells = ByteRecord::new();
    let mut skipped_rows = 0;

    while reader
        .read_byte_record(&mut cells)
        .map_err(|error| error.to_string())?
    {
        if cells.iter().all(|cell| cell.trim_ascii().is_empty()) {
            continue;
        }
        let Some(current) = header
            .as_ref()
            .filter(|header| !header.is_repeated_by(&cells))
        else {
            if is_header(&cells) {
                header = Some(Header::new(&cells));
            }
            continue;
        };
        match add_row(current, &cells, run, names) {
            Ok(RowOutcome::Added) => {}
            Ok(RowOutcome::OtherApi) => skipped_rows += 1,
            Ok(RowOutcome::UnwantedFile(remark)) => return Ok(Some(remark.into())),
            Err(cause) => {
                let line = cells.position().map_or(0, csv::Position::line) + uncounted_lines;
                return Err(format!("line {line}: {cause}"));
            }
        }
    }

    if has_rounded_times(&run.work[earlier_work..], &run.regions[earlier_regions..]) {
        let remark = "its timestamps have only 15 digits that count, as a spreadsheet leaves them, \
            so times are a little off";
        return Ok(Some(remark.into()));
    }
    if skipped_rows > 0 {
        return Ok(Some(format!(
            "skipped {skipped_rows} rows of APIs other than HIP, HSA and ROCTx"
        )));
    }
    Ok(None)
}

enum RowOutcome {
    Added,
    OtherApi,
    UnwantedFile(&'static str),
}

fn add_row(
    header: &Header,
    cells: &ByteRecord,
    run: &mut Run,
    names: &mut Names,
) -> Result<RowOutcome> {
    let row = Row::new(&header.keys, cells)?;
    match header.content {
        Content::Agents => {
            let agent = row.agent_description()?;
            run.agents.insert(agent.node, agent);
        }
        Content::Launches => run.work.push(row.launch(names)?),
        Content::Copies => run.work.push(row.copy()?),
        Content::Regions => match row.region(names)? {
            Some(region) => run.regions.push(region),
            None => return Ok(RowOutcome::OtherApi),
        },
        Content::Unwanted(remark) => return Ok(RowOutcome::UnwantedFile(remark)),
    }
    Ok(RowOutcome::Added)
}

fn has_rounded_times(work: &[Work], regions: &[Region]) -> bool {
    let work_spans = work.iter().map(|work| work.span);
    let region_spans = regions.iter().map(|region| region.span);
    let mut sample = work_spans.chain(region_spans).take(ROUNDING_SAMPLE);
    work.len() + regions.len() >= LEAST_ROUNDING_SAMPLE
        && sample.all(|span| looks_rounded(span.start) && looks_rounded(span.end))
}
