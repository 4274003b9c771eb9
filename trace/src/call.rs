//! One API call, and the decoding of its arguments.

use hsatap_format::checkpoint::{Coded, KeptCall};
use hsatap_format::record::{ABSENT, CUT};

use crate::api::{Function, Param, Target};
use crate::code::Symbol;
use crate::collective::{Kind, Operation};
use crate::process::Process;
use crate::types::{Type, bytes_of, text};
use crate::value::Value;

/// A call. Its arguments are decoded only when they are asked for.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    /// Its process.
    pub process: &'a Process,
    /// What was called.
    pub function: &'a Function,
    /// Its ID, which no other call of the trace has.
    pub id: u64,
    /// The ID of the call that made it.
    pub parent: Option<u64>,
    /// How many calls it is nested in.
    pub depth: u32,
    /// The kernel's ID of its thread.
    pub tid: u32,
    /// When it was entered.
    pub start: u64,
    /// When it returned.
    pub end: Option<u64>,
    /// Its callers, if stacks were recorded: return addresses, and the IDs of Python frames.
    pub stack: &'a [u64],
    pub(crate) entry: &'a [u64],
    pub(crate) exit: &'a [u64],
    /// How many of the calls that it is nested in are of a library on top of HIP.
    pub(crate) library_depth: u32,
    /// The body of its record of an operation of RCCL, if it has one.
    pub(crate) numbers: &'a [u64],
}

/// What was copied through a pointer.
#[derive(Clone, Copy)]
struct Copied<'a> {
    words: &'a [u64],
    /// Its length in bytes.
    len: usize,
    /// Whether there was more than the tracer copies.
    is_cut: bool,
}

impl<'a> Copied<'a> {
    /// Takes the next item off the words of a return: a length, and that many bytes.
    #[inline]
    fn take(words: &mut &'a [u64]) -> Option<Self> {
        let length = *words.split_off_first()?;
        if length == ABSENT {
            return None;
        }
        let len = length as u32 as usize;
        Some(Self {
            words: words.split_off(..len.div_ceil(size_of::<u64>()))?,
            len,
            is_cut: length & CUT != 0,
        })
    }

    fn bytes(&self) -> Vec<u8> {
        bytes_of(self.words, self.len)
    }

    #[inline]
    fn decode<'t>(&self, ty: &'t Type) -> Value<'t> {
        if self.len == ty.size {
            ty.decode_words(self.words)
        } else {
            ty.decode(&self.bytes())
        }
    }

    fn decode_list<'t>(&self, element: &'t Type) -> Value<'t> {
        let mut list = element.decode_list(&self.bytes());
        if self.is_cut
            && let Value::List(items) = &mut list
        {
            items.push(Value::Word("..."));
        }
        list
    }

    fn decode_text(&self) -> Value<'static> {
        let mut text = text(&self.bytes());
        if self.is_cut {
            text += "...";
        }
        text.into()
    }
}

/// A parameter of one call, and what was copied through it.
#[derive(Clone, Copy)]
struct Argument<'a> {
    param: &'a Param,
    copied: Option<Copied<'a>>,
}

impl Process {
    /// The latest operation of RCCL on each communicator and with each peer, of those from before
    /// [`Self::kept_since`].
    pub fn earlier_operations(&self) -> Vec<Operation> {
        let coded = self.stored.cut.iter().flat_map(|cut| &cut.operations);
        coded
            .filter_map(|coded| self.kept_operation(coded))
            .collect()
    }

    pub(crate) fn kept_operation(&self, coded: &Coded) -> Option<Operation> {
        Call::of_kept(self, &coded.decode()?)?.operation()
    }
}

impl<'a> Call<'a> {
    /// A call that a checkpoint has kept, unless its function is unknown.
    pub(crate) fn of_kept(process: &'a Process, kept: &'a KeptCall) -> Option<Self> {
        let stack = process.stacks.get(&kept.stack);
        Some(Self {
            process,
            function: process.api.get(kept.op.try_into().ok()?)?,
            id: process.id_base.wrapping_add(kept.id),
            parent: None,
            depth: kept.depth,
            tid: kept.tid,
            start: process.time_of(kept.start),
            end: (kept.end != 0).then(|| process.time_of(kept.end)),
            stack: stack.map_or(&[], |frames| frames),
            entry: &kept.entry,
            exit: &kept.exit,
            library_depth: kept.library_depth,
            numbers: &kept.operation,
        })
    }

    /// How long it took.
    #[inline]
    pub fn duration(&self) -> Option<u64> {
        Some(self.end?.saturating_sub(self.start))
    }

    /// How many calls it stands for. That is more than 1 only for a run of identical polls, which
    /// starts with the first and ends with the last.
    #[inline]
    pub fn count(&self) -> u64 {
        // The count follows the result, where other functions have what their pointers lead to.
        match self.exit {
            [_result, count] if self.function.can_be_folded => (*count).clamp(1, u32::MAX.into()),
            _ => 1,
        }
    }

    /// Its status, if it returned one.
    #[inline]
    pub fn status(&self) -> Option<u32> {
        let word = *self.exit.first()?;
        self.function.has_status.then_some(word as u32)
    }

    /// Whether the program or a library such as RCCL made it, and it is no library's function.
    /// Kernels and copies name such a call as the one that submitted them.
    #[inline]
    pub fn enters_runtime(&self) -> bool {
        self.depth == self.library_depth && !self.function.is_of_library
    }

    /// The operation of RCCL that it asks for. Only [`Trace::walk`](crate::Trace::walk) by the
    /// calls' ends knows it.
    pub fn operation(&self) -> Option<Operation> {
        let &[communicator, seq, batch, ..] = self.numbers else {
            return None;
        };
        let word = |names: &[&str]| {
            let mut params = self.function.params.iter();
            let index = params.position(|param| names.contains(&param.name.as_str()))?;
            Some(self.word_at(index))
        };
        let small = |name: &str| Some(u8::try_from(word(&[name])?).unwrap_or(u8::MAX));
        Some(Operation {
            kind: Kind::of_function(&self.function.name)?,
            call: self.id,
            called: self.start,
            tid: self.tid,
            communicator: communicator as u32,
            seq,
            peer: word(&["peer", "root"]).map(|rank| rank as u32),
            batch: batch as u32,
            count: word(&["count", "sendcount", "recvcount"]).unwrap_or(0),
            data_type: small("datatype"),
            reduction: small("op"),
            stream: word(&["stream"]).unwrap_or(0),
        })
    }

    /// Its result.
    #[inline]
    pub fn result(&self) -> Value<'a> {
        self.function.result.decode_words(self.exit)
    }

    fn words(&self, param: &Param) -> &'a [u64] {
        self.entry.get(param.word..).unwrap_or_default()
    }

    /// The first word of the parameter with this index.
    fn word_at(&self, index: usize) -> u64 {
        let param = self.function.params.get(index);
        let word = param.and_then(|param| self.words(param).first());
        word.copied().unwrap_or(0)
    }

    #[inline]
    fn arguments(&self) -> impl Iterator<Item = Argument<'a>> + use<'a> {
        let mut items = self.copied_words();
        self.function.params.iter().map(move |param| {
            let copied = if param.target.is_copied() {
                Copied::take(&mut items)
            } else {
                None
            };
            Argument { param, copied }
        })
    }

    /// What an argument leads to, if that is known.
    #[inline]
    fn pointee(&self, Argument { param, copied }: Argument<'a>) -> Option<Value<'a>> {
        Some(match &param.target {
            Target::Nothing | Target::Attribute(_) => return None,
            Target::One(ty) => copied?.decode(ty),
            Target::List(element) => copied?.decode_list(element),
            Target::Text => copied?.decode_text(),
            Target::Info { by, attributes } => {
                let ty = &attributes.get(&(self.word_at(*by) as u32))?.ty;
                if ty.is_char() {
                    ty.decode_list(&copied?.bytes())
                } else {
                    copied?.decode(ty)
                }
            }
            Target::NameOf(index) => self.symbol_at(self.word_at(*index))?.name().into(),
        })
    }

    /// The value that was passed.
    #[inline]
    fn passed(&self, param: &'a Param) -> Value<'a> {
        let words = self.words(param);
        if let Target::Attribute(attributes) = &param.target
            && let Some(number) = words.first()
            && let Some(attribute) = attributes.get(&(*number as u32))
        {
            return Value::Word(&attribute.name);
        }
        param.ty.decode_words(words)
    }

    #[inline]
    fn value(&self, argument: Argument<'a>) -> Value<'a> {
        self.pointee(argument)
            .unwrap_or_else(|| self.passed(argument.param))
    }

    /// Each argument's name and value. Where a pointer's target is known, that is the value.
    #[inline]
    pub fn args(&self) -> impl Iterator<Item = (&'a str, Value<'a>)> {
        self.arguments()
            .map(|argument| (argument.param.name.as_str(), self.value(argument)))
    }

    /// The pointers whose targets [`Self::args`] gives in their place, and whether each is an output.
    pub fn addresses(&self) -> impl Iterator<Item = (&'a str, Value<'a>, bool)> {
        self.arguments()
            .filter(|argument| self.pointee(*argument).is_some())
            .map(|Argument { param, .. }| (&*param.name, self.passed(param), param.is_output))
    }

    /// The first of these arguments that the function has, as [`Self::args`] gives it.
    pub fn arg(&self, names: &[&str]) -> Value<'a> {
        for name in names {
            let mut arguments = self.arguments();
            if let Some(argument) = arguments.find(|argument| argument.param.name == *name) {
                return self.value(argument);
            }
        }
        Value::Null
    }

    /// The host address or handle by which it names a kernel or a variable.
    #[inline]
    pub fn registered_address(&self) -> Option<u64> {
        self.function
            .params
            .iter()
            .find_map(|param| match param.target {
                Target::NameOf(index) => Some(self.word_at(index)),
                _ => None,
            })
    }

    fn symbol_at(&self, address: u64) -> Option<&'a Symbol> {
        let time = self.end.unwrap_or(self.start);
        self.process.registered(address, time)
    }

    /// What that address stood for.
    #[inline]
    pub fn registered_symbol(&self) -> Option<&'a Symbol> {
        self.symbol_at(self.registered_address()?)
    }

    /// The undecoded body of the record of its entry.
    #[inline]
    pub fn entry_words(&self) -> &'a [u64] {
        self.entry
    }

    /// The undecoded body of the record of its return. It is empty if the call did not return.
    #[inline]
    pub fn exit_words(&self) -> &'a [u64] {
        self.exit
    }

    /// The part of that after the result: an item for each parameter whose target is copied.
    #[inline]
    pub fn copied_words(&self) -> &'a [u64] {
        let result_len = self.function.result.words();
        self.exit.get(result_len..).unwrap_or_default()
    }

    /// The call as strace would show it. `&` marks what the function wrote.
    pub fn signature(&self) -> String {
        let mut shown = Vec::new();
        for argument in self.arguments() {
            let param = argument.param;
            let name = &param.name;
            shown.push(match self.pointee(argument) {
                Some(value) if param.is_output => format!("{name}=&{value}"),
                Some(value) => format!("{name}={value}"),
                None => format!("{name}={}", self.passed(param)),
            });
        }
        format!("{}({})", self.function.name, shown.join(", "))
    }
}

/// A call with a copy of its records, so that it can be kept after a walk has moved on.
#[derive(Clone)]
pub struct OwnedCall<'t> {
    /// The call, without its words.
    bare: Call<'t>,
    /// Those of its stack, its entry and its return, in one allocation.
    words: Vec<u64>,
    stack_len: usize,
    entry_len: usize,
}

impl<'t> OwnedCall<'t> {
    /// Copies a call of this process. It gives `None` if the process lacks the call's function.
    pub(crate) fn new(process: &'t Process, call: &Call) -> Option<Self> {
        let bare = Call {
            process,
            function: process.api.get(call.function.op)?,
            id: call.id,
            parent: call.parent,
            depth: call.depth,
            tid: call.tid,
            start: call.start,
            end: call.end,
            stack: &[],
            entry: &[],
            exit: &[],
            library_depth: call.library_depth,
            numbers: &[],
        };
        Some(Self {
            bare,
            words: [call.stack, call.entry, call.exit].concat(),
            stack_len: call.stack.len(),
            entry_len: call.entry.len(),
        })
    }

    /// The call.
    pub fn as_call(&self) -> Call<'_> {
        let (stack, rest) = self.words.split_at(self.stack_len);
        let (entry, exit) = rest.split_at(self.entry_len);
        Call {
            stack,
            entry,
            exit,
            ..self.bare
        }
    }
}
