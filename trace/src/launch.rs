//! One kernel dispatch: how it was submitted, what became of it, and its arguments.

use std::borrow::Cow;
use std::rc::Rc;

use hsatap_codeobj::metadata::{self, Argument};
use hsatap_format::entry::Agent;
use hsatap_format::record::{Dispatch, queue_of};

use crate::api::Function;
use crate::code::{Kernel, Object};
use crate::device::Device;
use crate::kernarg;
use crate::memory::{Allocation, Memory};
use crate::process::Process;
use crate::streams::{Stream, StreamKey};
use crate::types::integer;
use crate::value::{Value, record};

/// How the names of HIP's own kernels begin.
pub(crate) const RUNTIME_KERNEL_PREFIX: &str = "__amd_rocclr_";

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
        let before = from.saturating_sub(self.start);
        let after = self.end.saturating_sub(to);
        self.total.saturating_sub(before).saturating_sub(after)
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
    /// The innermost ROCTx range that was open. For work that a graph replays, it is the one in
    /// which its node was captured, if there was one.
    pub range: Option<Rc<str>>,
    /// For a kernel, the functions that the thread spent longest in since its previous one.
    pub preceding: [Option<Span<'a>>; 3],
}

impl Origin<'_> {
    /// When it was submitted, unless it was imported with no call to tell.
    pub fn known_submission(&self, process: &Process) -> Option<u64> {
        (self.call.is_some() || !process.is_imported()).then_some(self.submitted)
    }

    #[inline]
    pub(crate) fn stream_key(&self, process: &Process, gpu: Option<u32>) -> Option<StreamKey> {
        StreamKey::new(self.stream?, gpu, self.tid, process.is_imported())
    }

    /// The stream that it was submitted to, if the work is on the GPU with this index.
    pub(crate) fn stream_on(&self, process: &Process, gpu: Option<u32>) -> Option<Stream> {
        let key = self.stream_key(process, gpu)?;
        process.streams.get(key, self.submitted)
    }

    /// By how much some work that ended so seems to have started before it was submitted.
    #[inline]
    pub(crate) fn skew(&self, process: &Process, ending: Ending) -> Option<u64> {
        let (start, _end) = ending.span()?;
        Some(self.known_submission(process)?.saturating_sub(start))
    }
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

/// One of the arguments that a kernel declares.
struct NamedArgument<'a> {
    name: Cow<'a, str>,
    layout: &'a Argument,
}

impl<'a> Launch<'a> {
    /// The physical GPU that it ran on.
    pub fn device(&self) -> Option<&'a Device> {
        self.process.device(self.gpu?.index)
    }

    /// Its HIP stream, unless no HIP call named one.
    pub fn stream(&self) -> Option<Stream> {
        let gpu = self.gpu.map(|gpu| gpu.index);
        self.origin.stream_on(self.process, gpu)
    }

    /// The number of that stream in the process.
    pub fn stream_id(&self) -> Option<u64> {
        Some(self.stream()?.id)
    }

    /// Its queue's number in the process, from 1.
    pub fn queue(&self) -> u32 {
        queue_of(self.packet.key)
    }

    /// The size of its clusters, in workgroups. Only an extended dispatch packet gives one.
    pub fn cluster(&self) -> Option<[u8; 3]> {
        self.process.clusters.get(self.packet.key)
    }

    /// By how many nanoseconds the GPU's start is before the submission, or 0 if it is not.
    ///
    /// No kernel really starts that early, so the GPU's clock was at least this far behind the
    /// host's. It is `None` if either time is unknown.
    #[inline]
    pub fn skew(&self) -> Option<u64> {
        self.origin.skew(self.process, self.ending)
    }

    /// What the kernel is known by: its mangled name or, from an imported CSV file, its demangled one.
    pub fn symbol(&self) -> Option<&'a str> {
        Some(&self.kernel?.symbol.mangled)
    }

    /// Whether the kernel is one that HIP launches for its own ends, such as to copy or to fill.
    #[inline]
    pub fn is_runtime_s_own(&self) -> bool {
        let symbol = self.symbol().unwrap_or_default();
        symbol.starts_with(RUNTIME_KERNEL_PREFIX)
    }

    /// The kernel's mangled name, if that is known.
    pub fn mangled(&self) -> Option<&'a str> {
        let symbol = self.symbol()?;
        let is_demangled = self.process.is_imported() && symbol.contains(['(', '<', ' ']);
        (!is_demangled).then_some(symbol)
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

    /// Whether its sizes are known. Some tools record none, at least for a graph's kernels.
    pub fn has_sizes(&self) -> bool {
        self.packet.workgroup != [0; 3] || !self.process.is_imported()
    }

    /// How many workgroups it has.
    pub fn workgroups(&self) -> [u32; 3] {
        std::array::from_fn(|axis| {
            let work_items = self.packet.grid[axis];
            match self.packet.workgroup[axis] {
                // Most axes have workgroups of 1, and are spared a division.
                0 | 1 => work_items,
                workgroup => work_items.div_ceil(workgroup.into()),
            }
        })
    }

    /// Fills in [`Self::pointers`], from the allocations at the time of its submission.
    pub(crate) fn find_pointers(&mut self, memory: &Memory<'a>) {
        let Some(metadata) = self.metadata() else {
            return;
        };
        for arg in metadata.explicit_args() {
            if let Some(address) = self.as_address(arg)
                && let Some(allocation) = memory.own(address)
            {
                self.pointers.push((arg.offset, *allocation));
            }
        }
    }

    /// An argument's value, if it has the size of a pointer.
    fn as_address(&self, arg: &Argument) -> Option<u64> {
        let bytes = arg.bytes(&self.kernarg)?;
        (bytes.len() == size_of::<u64>()).then(|| integer(bytes))
    }

    /// The allocation that an argument pointed into.
    fn allocation_of(&self, arg: &Argument) -> Option<&Allocation<'a>> {
        let mut pointers = self.pointers.iter();
        let (_offset, allocation) = pointers.find(|(offset, _)| *offset == arg.offset)?;
        Some(allocation)
    }

    /// The arguments that its kernel declares, unless their values are unknown.
    fn named_args(&self) -> Option<Vec<NamedArgument<'a>>> {
        let mut args = Vec::new();
        for (index, layout) in self.metadata()?.explicit_args().enumerate() {
            let name = match &layout.name {
                Some(name) => name.into(),
                None => format!("arg{index}").into(),
            };
            args.push(NamedArgument { name, layout });
        }

        // The metadata of an imported kernel lists no arguments, whatever the kernel has.
        let takes_none = args.is_empty() && !self.process.is_imported();
        (takes_none || !self.kernarg.is_empty()).then_some(args)
    }

    /// Its arguments by name, or as `arg0`, `arg1` and so on. They are null if they were not copied.
    pub fn args(&self) -> Value<'a> {
        let Some(args) = self.named_args() else {
            return Value::Null;
        };
        let mut types = kernarg::parameter_types(self.name().unwrap_or_default());
        // The compiler can split or drop parameters, and then the two lists do not pair up.
        if types.len() != args.len() {
            types.clear();
        }

        let mut fields = Vec::new();
        for (index, NamedArgument { name, layout }) in args.into_iter().enumerate() {
            // Tensile declares some pointers as plain values, with names such as `AddressScaleA`.
            let is_pointer = self.allocation_of(layout).is_some() || name.starts_with("Address");
            let source_type = types.get(index).copied();
            let value = match layout.bytes(&self.kernarg) {
                Some(bytes) => kernarg::decode(layout, bytes, source_type, is_pointer),
                None => Value::Null,
            };
            fields.push((name, value));
        }
        Value::Fields(fields)
    }

    /// For each argument that points into one of the program's allocations: which, and how far.
    pub fn pointer_args(&self) -> Value<'a> {
        let Some(args) = self.named_args() else {
            return Value::Null;
        };

        let mut fields = Vec::new();
        for NamedArgument { name, layout } in args {
            if let Some(allocation) = self.allocation_of(layout)
                && let Some(address) = self.as_address(layout)
            {
                let pointer = record! {
                    allocation: allocation.number,
                    address: Value::Hex(allocation.address),
                    size: allocation.size,
                    offset: address.wrapping_sub(allocation.address),
                    call: allocation.call,
                    freed: allocation.freed.is_some(),
                };
                fields.push((name, pointer));
            }
        }
        Value::Fields(fields)
    }
}

/// A launch's arguments on one line, with a pointer as `#allocation+offset`.
pub fn args_text(args: &Value, pointers: &Value) -> String {
    let Value::Fields(args) = args else {
        return String::new();
    };

    let mut shown = Vec::new();
    for (name, value) in args {
        shown.push(match pointers.get(name) {
            Value::Null => format!("{name}={value}"),
            pointer => format!("{name}={}", pointer_text(pointer)),
        });
    }
    shown.join(", ")
}

fn pointer_text(pointer: &Value) -> String {
    let mut text = format!("#{}+{}", pointer.get("allocation"), pointer.get("offset"));
    if *pointer.get("freed") == Value::Bool(true) {
        text += " (freed)";
    }
    text
}
