//! The schema of an imported trace: ROCTx's functions, those of collectives, and then each function
//! that a row names.

use hsatap_format::schema::{Function, Param, Pointee, Schema};

use crate::exchange::staging::numbering::Numbering;
use crate::exchange::staging::rows::{Api, Collective};

pub const MARK: u16 = 0;
pub const RANGE_START: u16 = 1;
pub const RANGE_STOP: u16 = 2;
pub const RANGE_PUSH: u16 = 3;
pub const RANGE_POP: u16 = 4;
/// The op of the first of [`Collective::FUNCTIONS`].
pub const FIRST_COLLECTIVE: u16 = 5;
/// The op of the first function that a row names.
pub const FIRST_NAMED: u16 = FIRST_COLLECTIVE + Collective::FUNCTIONS.len() as u16;

pub fn schema_of(named: &Numbering<Api>) -> Schema {
    let param = |name: &str, ty: &str| Param {
        name: name.into(),
        ty: ty.into(),
        pointee: None,
    };
    let message = [Param {
        pointee: Some(Pointee::InText),
        ..param("message", "ptr")
    }];
    let of_collective = [
        param("count", "u64"),
        param("datatype", "u8"),
        param("stream", "handle"),
    ];

    let mut functions = Vec::new();
    let mut add = |api: &str, name: &str, result: &str, params: &[Param]| {
        functions.push(Function {
            op: functions.len() as u16,
            api: api.into(),
            name: name.into(),
            result: result.into(),
            params: params.into(),
        });
    };
    add("roctx", "roctxMarkA", "void", &message);
    add("roctx", "roctxRangeStartA", "u64", &message);
    add("roctx", "roctxRangeStop", "void", &[param("id", "u64")]);
    add("roctx", "roctxRangePushA", "i32", &message);
    add("roctx", "roctxRangePop", "i32", &[]);
    for name in Collective::FUNCTIONS {
        add(Api::Rccl.name(), name, "void", &of_collective);
    }
    for (name, api) in named.iter() {
        add(api.name(), name, "void", &[]);
    }
    Schema {
        functions,
        ..Schema::default()
    }
}
