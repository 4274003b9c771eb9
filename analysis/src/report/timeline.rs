//! The timeline of a page: its lanes, and the tables that their events refer to.

use hsatap_trace::Result;
use hsatap_trace::value::Value;
use serde::Serialize;

use super::details::{Details, Sheet};
use super::kinds::Kinds;
use super::lanes::Group;
use super::parts::{Content, Parts};
use super::stacks::Stacks;

/// JavaScript's numbers are exact up to this.
const LARGEST_TIME: i128 = 1 << 53;

/// A time of a trace as the page counts it.
pub fn since(zero: u64, time: u64) -> i64 {
    let difference = i128::from(time) - i128::from(zero);
    difference.clamp(-LARGEST_TIME, LARGEST_TIME) as i64
}

/// What the runs of a page share.
pub struct Timeline {
    pub parts: Parts,
    pub kinds: Kinds,
    pub stacks: Stacks,
    work_details: Details,
    host_details: Details,
    pub groups: Vec<Group>,
}

/// What the page knows of the timeline before it unpacks any part.
#[derive(Serialize)]
pub struct Index {
    kinds: Kinds,
    #[serde(flatten)]
    stacks: Stacks,
    work_sheets: Vec<Sheet>,
    host_sheets: Vec<Sheet>,
    groups: Vec<Group>,
}

impl Timeline {
    pub fn new() -> Result<Self> {
        Ok(Self {
            parts: Parts::new()?,
            kinds: Kinds::default(),
            stacks: Stacks::default(),
            work_details: Details::new(Content::WorkDetails),
            host_details: Details::new(Content::HostDetails),
            groups: Vec::new(),
        })
    }

    /// The number of the detail of some work on a GPU that starts at this time.
    pub fn work_detail(&mut self, detail: &Value, time: i64) -> Result<u32> {
        self.work_details.number_of(detail, time, &mut self.parts)
    }

    /// The same for a call or a range.
    pub fn host_detail(&mut self, detail: &Value, time: i64) -> Result<u32> {
        self.host_details.number_of(detail, time, &mut self.parts)
    }

    pub fn finish(mut self) -> Result<(Index, Parts)> {
        let index = Index {
            kinds: self.kinds,
            stacks: self.stacks,
            work_sheets: self.work_details.finish(&mut self.parts)?,
            host_sheets: self.host_details.finish(&mut self.parts)?,
            groups: self.groups,
        };
        Ok((index, self.parts))
    }
}
