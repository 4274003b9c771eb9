//! The schema of an imported trace: three marker functions, and then each function that a row names.

use std::collections::BTreeSet;
use std::io;

use hsatap_format::ops::OP_LIMIT;
use hsatap_format::schema::{Function, Param, Pointee, Schema};
use rustc_hash::FxHashMap;

use crate::exchange::rocprofv3::import::run::{Api, Run};

pub const MARK: u16 = 0;
pub const RANGE_START: u16 = 1;
pub const RANGE_STOP: u16 = 2;
const MARKER_FUNCTION_COUNT: usize = 3;

/// The op of each function that a row names.
pub type Ops<'a> = FxHashMap<&'a str, u16>;

pub fn schema_of(runs: &[Run]) -> io::Result<Schema> {
    let mut called = BTreeSet::new();
    for region in runs.iter().flat_map(|run| &run.regions) {
        let api = match region.api {
            Api::Hip => "hip",
            Api::Hsa => "hsa",
            Api::Marker => continue,
        };
        called.insert((&*region.name, api));
    }
    if MARKER_FUNCTION_COUNT + called.len() > OP_LIMIT.into() {
        let cause = format!("the files name more than {OP_LIMIT} different functions");
        return Err(io::Error::other(cause));
    }

    let mut functions = Vec::from(marker_functions());
    for (name, api) in called {
        // rocprofv3's files have no arguments and no results.
        functions.push(Function {
            op: functions.len() as u16,
            api: api.into(),
            name: name.into(),
            result: "void".into(),
            params: Vec::new(),
        });
    }
    Ok(Schema {
        functions,
        ..Schema::default()
    })
}

pub fn ops_by_name(schema: &Schema) -> Ops<'_> {
    let called = schema.functions.iter().skip(MARKER_FUNCTION_COUNT);
    called
        .map(|function| (&*function.name, function.op))
        .collect()
}

fn marker_functions() -> [Function; MARKER_FUNCTION_COUNT] {
    let function = |op, name: &str, result: &str, param| Function {
        op,
        api: "roctx".into(),
        name: name.into(),
        result: result.into(),
        params: vec![param],
    };
    let message = || Param {
        name: "message".into(),
        ty: "ptr".into(),
        pointee: Some(Pointee::InText),
    };
    let id = Param {
        name: "id".into(),
        ty: "u64".into(),
        pointee: None,
    };
    [
        function(MARK, "roctxMarkA", "void", message()),
        function(RANGE_START, "roctxRangeStartA", "u64", message()),
        function(RANGE_STOP, "roctxRangeStop", "void", id),
    ]
}
