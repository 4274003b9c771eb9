//! One row of a CSV file, whose cells are found by their headings.

use std::borrow::Cow;
use std::rc::Rc;

use csv::ByteRecord;
use hsatap_format::entry::Agent;
use hsatap_format::record::Dispatch;

use super::Result;
use super::numbers::whole;
use crate::exchange::csv_text::unguarded;
use crate::exchange::rocprofv3::import::run::{
    AgentRef, Api, Kernel, Names, Region, Span, Work, WorkKind, pci_address,
};

/// How the column `Domain` starts for each API.
const API_PREFIXES: [(&str, Api); 3] = [
    ("HIP", Api::Hip),
    ("HSA", Api::Hsa),
    ("MARKER", Api::Marker),
];

/// A heading in lower case and without punctuation, in which the dialects differ.
pub fn heading_key(heading: &[u8]) -> String {
    key_bytes(heading).map(char::from).collect()
}

fn key_bytes(heading: &[u8]) -> impl Iterator<Item = u8> {
    let kept = heading.iter().filter(|byte| byte.is_ascii_alphanumeric());
    kept.map(u8::to_ascii_lowercase)
}

fn missing(heading: &str) -> String {
    format!("{heading} is missing")
}

pub struct Row<'a> {
    keys: &'a [String],
    cells: &'a ByteRecord,
}

/// The cells.
impl<'a> Row<'a> {
    /// `keys` has the [`heading_key`] of each column.
    pub fn new(keys: &'a [String], cells: &'a ByteRecord) -> Result<Self> {
        if cells.iter().skip(keys.len()).any(|cell| !cell.is_empty()) {
            return Err(format!(
                "{} cells under {} headings",
                cells.len(),
                keys.len()
            ));
        }
        Ok(Self { keys, cells })
    }

    /// The cell under a heading, unless it is empty.
    fn text(&self, heading: &str) -> Option<Cow<'a, str>> {
        let is_wanted = |key: &String| key.bytes().eq(key_bytes(heading.as_bytes()));
        let column = self.keys.iter().position(is_wanted)?;
        let cell = self.cells.get(column)?.trim_ascii();
        (!cell.is_empty()).then(|| String::from_utf8_lossy(cell))
    }

    /// The cell under the first of some headings that has one.
    fn required_text(&self, headings: &[&str]) -> Result<Cow<'a, str>> {
        let found = headings.iter().find_map(|heading| self.text(heading));
        found.ok_or_else(|| missing(headings[0]))
    }

    /// The name of a kernel or a function, without the suffix of a kernel's descriptor.
    fn name(&self, headings: &[&str], names: &mut Names) -> Result<Rc<str>> {
        let cell = self.required_text(headings)?;
        let name = unguarded(&cell).trim_end_matches(".kd");
        Ok(names.get(name.trim_end_matches(" [clone .kd]")))
    }

    fn optional_number<T: TryFrom<u64>>(&self, heading: &str) -> Result<Option<T>> {
        let Some(text) = self.text(heading) else {
            return Ok(None);
        };
        let number = whole(&text).map_err(|cause| format!("{heading}: {cause}"))?;
        match T::try_from(number) {
            Ok(number) => Ok(Some(number)),
            Err(_) => Err(format!("{heading}: {number} is too large")),
        }
    }

    fn number<T: TryFrom<u64>>(&self, heading: &str) -> Result<T> {
        self.optional_number(heading)?
            .ok_or_else(|| missing(heading))
    }

    fn number_or_zero<T: TryFrom<u64> + Default>(&self, heading: &str) -> Result<T> {
        Ok(self.optional_number(heading)?.unwrap_or_default())
    }

    /// A size whose column was renamed between rocprofv3's versions.
    fn renamed_size(&self, new_heading: &str, old_heading: &str) -> Result<u32> {
        let new = self.optional_number(new_heading)?;
        let old = self.optional_number(old_heading)?;
        Ok(new.or(old).unwrap_or(0))
    }

    /// Reads `Agent 4`, `GPU 0`, `CPU 0` or a bare number.
    fn agent(&self, heading: &str, is_gpu: bool) -> Result<AgentRef> {
        let text = self.required_text(&[heading])?;
        let digits = text.trim_start_matches(|letter: char| !letter.is_ascii_digit());
        let Ok(Ok(number)) = whole(digits).map(i32::try_from) else {
            return Err(format!("{heading}: `{text}` is not an agent"));
        };
        let after_first_letter = text.get(1..3).unwrap_or_default();
        Ok(AgentRef {
            is_gpu,
            number: number.unsigned_abs(),
            counts_by_type: after_first_letter.eq_ignore_ascii_case("PU"),
        })
    }

    fn span(&self) -> Result<Span> {
        Ok(Span {
            start: self.number("Start_Timestamp")?,
            end: self.number("End_Timestamp")?,
        })
    }
}

/// What the whole row stands for.
impl Row<'_> {
    pub fn launch(&self, names: &mut Names) -> Result<Work> {
        let dispatch = Dispatch {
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
            lds: self.renamed_size("LDS_Block_Size", "Group_Segment_Size")?,
            scratch: self.renamed_size("Scratch_Size", "Private_Segment_Size")?,
            ..Dispatch::default()
        };
        let kernel = Kernel {
            name: self.name(&["Kernel_Name"], names)?,
            vgprs: self.optional_number("VGPR_Count")?,
            agprs: self.optional_number("Accum_VGPR_Count")?,
            sgprs: self.optional_number("SGPR_Count")?,
        };
        self.work(WorkKind::Launch {
            kernel,
            gpu: self.agent("Agent_Id", true)?,
            queue: self.number_or_zero("Queue_Id")?,
            dispatch,
        })
    }

    pub fn copy(&self) -> Result<Work> {
        let direction = self.text("Direction").unwrap_or_default().to_uppercase();
        let Some((from, to)) = direction.split_once("_TO_") else {
            return Err(format!("Direction: `{direction}` is not a direction"));
        };
        self.work(WorkKind::Copy {
            source: self.agent("Source_Agent_Id", from.ends_with("DEVICE"))?,
            destination: self.agent("Destination_Agent_Id", to == "DEVICE")?,
            bytes: self.optional_number("Bytes")?,
        })
    }

    fn work(&self, kind: WorkKind) -> Result<Work> {
        Ok(Work {
            kind,
            tid: self.optional_number("Thread_Id")?,
            correlation: self.number_or_zero("Correlation_Id")?,
            stream: self.optional_number("Stream_Id")?,
            span: self.span()?,
        })
    }

    /// It is `None` for an API that cannot be imported, such as RCCL.
    pub fn region(&self, names: &mut Names) -> Result<Option<Region>> {
        let domain = self.required_text(&["Domain", "Category"])?.to_uppercase();
        let found = API_PREFIXES
            .iter()
            .find(|(prefix, _)| domain.starts_with(prefix));
        let Some(&(_, api)) = found else {
            return Ok(None);
        };
        let name = if api == Api::Marker {
            // A marker's message may be empty.
            names.get(unguarded(&self.text("Function").unwrap_or_default()))
        } else {
            self.name(&["Function", "Name"], names)?
        };
        Ok(Some(Region {
            api,
            name,
            pid: self.number("Process_Id")?,
            tid: self.number("Thread_Id")?,
            correlation: self.number_or_zero("Correlation_Id")?,
            span: self.span()?,
        }))
    }

    pub fn agent_description(&self) -> Result<Agent> {
        let text = |heading| self.text(heading).unwrap_or_default().into_owned();
        let is_gpu = text("Agent_Type").eq_ignore_ascii_case("GPU");
        let node = match self.optional_number("Logical_Node_Id")? {
            Some(node) => node,
            None => self.number("Node_Id")?,
        };
        Ok(Agent {
            is_gpu,
            node,
            target: if is_gpu { text("Name") } else { String::new() },
            product: text("Product_Name"),
            compute_units: self.number_or_zero("Cu_Count")?,
            wave_size: self.number_or_zero("Wave_Front_Size")?,
            pci: pci_address(
                self.number_or_zero("Domain")?,
                self.number_or_zero("Location_Id")?,
            ),
            ..Agent::default()
        })
    }
}
