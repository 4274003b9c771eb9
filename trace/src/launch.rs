//! One kernel dispatch, and the decoding of its arguments.

use std::borrow::Cow;
use std::rc::Rc;

use hsatap_codeobj::metadata::{self, Argument};
use hsatap_format::entry::Agent;
use hsatap_format::record::{Dispatch, NO_STREAM, queue_of};

use crate::api::Function;
use crate::code::{Kernel, Object};
use crate::memory::Allocation;
use crate::process::Process;
use crate::types::integer;
use crate::value::Value;

/// Some outermost calls of one function on one thread.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    /// The function.
    pub function: &'a Function,
    /// The start of the first.
    pub start: u64,
    /// The end of the last.
    pub end: u64,
    /// The time in all of them.
    pub total: u64,
}

impl<'a> Span<'a> {
    /// One call.
    #[inline]
    pub fn new(function: &'a Function, start: u64, end: u64) -> Self {
        Self {
            function,
            start,
            end,
            total: end.saturating_sub(start),
        }
    }

    /// How much of their time is sure to lie between two moments.
    pub fn within(&self, from: u64, to: u64) -> u64 {
        let outside = from
            .saturating_sub(self.start)
            .saturating_add(self.end.saturating_sub(to));
        self.total.saturating_sub(outside)
    }
}

/// How a kernel or a copy came to the GPU.
#[derive(Clone, Default)]
pub struct Origin<'a> {
    /// The ID of the outermost call that submitted it.
    pub call: Option<u64>,
    /// That call's function and start, unless its record is gone.
    pub function: Option<(&'a Function, u64)>,
    /// That call's thread.
    pub tid: u32,
    /// The HIP stream. 0 is the null stream.
    pub stream: Option<u64>,
    /// When it was submitted.
    pub submitted: u64,
    /// The innermost ROCTx range that was open.
    pub range: Option<Rc<str>>,
    /// For a kernel, the functions that the thread spent longest in since its previous one.
    pub preceding: [Option<Span<'a>>; 3],
}

impl Origin<'_> {
    /// When it was submitted, unless it was imported with no call to tell.
    pub fn known_submission(&self, process: &Process) -> Option<u64> {
        (self.call.is_some() || !process.is_imported()).then_some(self.submitted)
    }
}

pub(crate) fn stream_of(word: u64) -> Option<u64> {
    (word != NO_STREAM).then_some(word)
}

/// What became of a kernel or a copy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    /// It was not seen to finish.
    #[default]
    Unfinished,
    /// It finished, and the GPU gave no times.
    Untimed,
    /// The GPU's start and end. Faulty hardware can give an end before the start.
    Timed(u64, u64),
}

impl Ending {
    /// The start and end, as the GPU gave them.
    pub fn times(self) -> Option<(u64, u64)> {
        if let Self::Timed(start, end) = self {
            Some((start, end))
        } else {
            None
        }
    }

    /// The start and end, if they are in order.
    pub fn span(self) -> Option<(u64, u64)> {
        self.times().filter(|(start, end)| start <= end)
    }

    /// The time from start to end, if they are in order.
    pub fn duration(self) -> Option<u64> {
        self.span().map(|(start, end)| end - start)
    }

    /// One word for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Unfinished => "unfinished",
            Self::Untimed => "untimed",
            Self::Timed(start, end) if end < start => "reversed",
            Self::Timed(..) => "done",
        }
    }
}

/// A kernel dispatch.
#[derive(Clone)]
pub struct Launch<'a> {
    /// Its process.
    pub process: &'a Process,
    /// The sizes in its packet.
    pub packet: Dispatch,
    /// Its kernel, unless no loaded code object had it.
    pub kernel: Option<&'a Kernel>,
    /// Its GPU.
    pub gpu: Option<&'a Agent>,
    /// How it was submitted.
    pub origin: Origin<'a>,
    /// What became of it.
    pub ending: Ending,
    /// Its arguments, if they were copied.
    pub kernarg: Vec<u8>,
    /// The allocations that its arguments pointed into, by the offset of each argument.
    pub pointers: Vec<(u32, Allocation<'a>)>,
}

/// The parameter types in a demangled name.
fn parameter_types(name: &str) -> Vec<&str> {
    let (mut types, mut depth, mut end) = (Vec::new(), 0, name.len().saturating_sub(1));
    for (at, byte) in name
        .bytes()
        .enumerate()
        .rev()
        .take_while(|_| name.ends_with(')'))
    {
        depth += i32::from(b")>]".contains(&byte)) - i32::from(b"(<[".contains(&byte));
        if depth == 0 || depth == 1 && byte == b',' {
            types.push(name[at + 1..end].trim());
            end = at;
        }
        if depth <= 0 {
            break;
        }
    }
    types.reverse();
    types
}

fn decode<'a>(
    arg: &Argument,
    bytes: &[u8],
    source_type: Option<&str>,
    is_pointer: bool,
) -> Value<'a> {
    let (bits, ty) = (
        integer(bytes),
        source_type
            .or(arg.value_type.as_deref())
            .unwrap_or_default(),
    );
    let signed = [
        "int",
        "long",
        "long long",
        "short",
        "char",
        "signed char",
        "i8",
        "i16",
        "i32",
        "i64",
    ]
    .contains(&ty);
    match (bytes.len(), ty) {
        (8, _) if is_pointer || arg.kind.ends_with("_buffer") || ty.ends_with('*') => {
            Value::Hex(bits)
        }
        (4, "float" | "f32") => Value::single(f32::from_bits(bits as u32)),
        (8, "double" | "f64") => Value::Float(f64::from_bits(bits)),
        (1, "bool") => Value::Bool(bits != 0),
        (len @ (1 | 2 | 4 | 8), _) if signed => {
            Value::Int((bits << (64 - 8 * len)) as i64 >> (64 - 8 * len))
        }
        (4.., "u32") if bytes.len() > 4 => Value::list(bytes.chunks(4).map(integer)),
        (1 | 2 | 4 | 8, _) => Value::Uint(bits),
        _ => bytes
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect::<String>()
            .into(),
    }
}

impl<'a> Launch<'a> {
    /// Its queue's number in the process, from 1.
    pub fn queue(&self) -> u32 {
        queue_of(self.packet.key)
    }

    /// What the kernel is known by: its mangled name or, from an imported CSV file, its demangled one.
    pub fn symbol(&self) -> Option<&'a str> {
        Some(&self.kernel?.symbol.mangled)
    }

    /// The kernel's mangled name, if that is known.
    pub fn mangled(&self) -> Option<&'a str> {
        self.symbol()
            .filter(|symbol| !self.process.is_imported() || !symbol.contains(['(', '<', ' ']))
    }

    /// The file or URI of the kernel's code object.
    pub fn object_label(&self) -> Option<&'a str> {
        Some(self.object()?.label()).filter(|label| !label.is_empty())
    }

    /// The kernel's demangled name.
    pub fn name(&self) -> Option<&'a str> {
        Some(self.kernel?.symbol.name())
    }

    /// The kernel's code object.
    pub fn object(&self) -> Option<&'a Object> {
        self.process.code.object_of(self.kernel?)
    }

    /// What the compiler says about the kernel.
    pub fn metadata(&self) -> Option<&'a metadata::Kernel> {
        self.process.code.metadata(self.kernel?)
    }

    /// How many workgroups it has.
    pub fn workgroups(&self) -> [u32; 3] {
        let along = |axis: usize| match (self.packet.grid[axis], self.packet.workgroup[axis]) {
            (grid, ..=1) => grid,
            (grid, workgroup) => grid.div_ceil(workgroup.into()),
        };
        [along(0), along(1), along(2)]
    }

    fn named_args(&self) -> Option<impl Iterator<Item = (Cow<'a, str>, &'a Argument)> + use<'a>> {
        let metadata = self.metadata().filter(|found| {
            !self.kernarg.is_empty()
                || found.explicit_args().next().is_none() && !self.process.is_imported()
        })?;
        let name = |place: usize, arg: &'a Argument| {
            arg.name
                .as_deref()
                .map_or_else(|| format!("arg{place}").into(), Cow::from)
        };
        Some(
            metadata
                .explicit_args()
                .enumerate()
                .map(move |(place, arg)| (name(place, arg), arg)),
        )
    }

    fn pointer(&self, arg: &Argument) -> Option<(u64, &Allocation<'a>)> {
        let (_, allocation) = self
            .pointers
            .iter()
            .find(|(offset, _)| *offset == arg.offset && arg.size == 8)?;
        Some((integer(arg.bytes(&self.kernarg)?), allocation))
    }

    /// Its arguments by name, or as `arg0`, `arg1` and so on. They are null if they were not copied.
    pub fn args(&self) -> Value<'a> {
        let Some(args) = self.named_args().map(Vec::from_iter) else {
            return Value::Null;
        };
        let types = Some(parameter_types(self.name().unwrap_or_default()))
            .filter(|types| types.len() == args.len());
        Value::fields(args.into_iter().enumerate().map(|(place, (name, arg))| {
            let is_pointer = self.pointer(arg).is_some() || name.starts_with("Address");
            let source_type = types.as_ref().map(|types| types[place]);
            (
                name,
                arg.bytes(&self.kernarg).map_or(Value::Null, |bytes| {
                    decode(arg, bytes, source_type, is_pointer)
                }),
            )
        }))
    }

    /// For each argument that points into one of the program's allocations: which, and how far.
    pub fn pointer_args(&self) -> Value<'a> {
        let Some(args) = self.named_args() else {
            return Value::Null;
        };
        Value::fields(args.filter_map(|(name, arg)| {
            let (address, allocation) = self.pointer(arg)?;
            let fields = [
                ("allocation", allocation.number.into()),
                ("address", Value::Hex(allocation.address)),
                ("size", allocation.size.into()),
                ("offset", address.wrapping_sub(allocation.address).into()),
                ("call", allocation.call.into()),
                ("freed", allocation.freed.is_some().into()),
            ];
            Some((name, Value::fields(fields)))
        }))
    }
}

/// A launch's arguments on one line, with a pointer as `#allocation+offset`.
pub fn args_text(args: &Value, pointers: &Value) -> String {
    let Value::Fields(args) = args else {
        return String::new();
    };
    let shown = args.iter().map(|(name, value)| match pointers.get(name) {
        Value::Null => format!("{name}={value}"),
        found => {
            let freed = if *found.get("freed") == Value::Bool(true) {
                " (freed)"
            } else {
                ""
            };
            format!(
                "{name}=#{}+{}{freed}",
                found.get("allocation"),
                found.get("offset")
            )
        }
    });
    shown.collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::parameter_types;

    #[test]
    fn parameters_split_at_the_top_level_only() {
        let name =
            "void (anonymous namespace)::k<a, b>(float*, pair<int, long>, void (*)(int, int))";
        assert_eq!(
            parameter_types(name),
            ["float*", "pair<int, long>", "void (*)(int, int)"]
        );
        assert!(parameter_types("plain").is_empty());
    }
}
