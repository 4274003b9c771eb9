//! The calls of one thread that have been entered, and have not returned yet.

use crate::api::Function;
use crate::call::Call;
use crate::process::Process;

/// The deepest nesting that is followed. Real calls nest a few deep.
const DEPTH_LIMIT: usize = 4096;

/// What is known of a call as it is entered, apart from its arguments.
#[derive(Clone, Copy)]
pub(super) struct Entered<'t> {
    pub function: &'t Function,
    pub id: u64,
    pub start: u64,
}

/// An open call.
#[derive(Clone, Copy)]
struct Frame<'t> {
    entered: Entered<'t>,
    /// Where its arguments begin in [`CallStack::words`].
    arguments: usize,
    /// Where they end, and the addresses of its callers begin.
    callers: usize,
    /// Where those end, and the numbers of its operation of RCCL begin.
    numbers: usize,
    /// Where those end.
    end: usize,
    /// How many of it and the calls around it are of a library on top of HIP.
    library_depth: u32,
}

pub(super) struct CallStack<'t> {
    process: &'t Process,
    /// The kernel's ID of the thread.
    pub tid: u32,
    /// Outermost first. `None` stands for a call whose entry is lost or cannot be read.
    frames: Vec<Option<Frame<'t>>>,
    /// Copies of the frames' words, because a call can return many chunks after its entry.
    words: Vec<u64>,
}

impl<'t> CallStack<'t> {
    pub fn new(process: &'t Process) -> Self {
        Self {
            process,
            tid: 0,
            frames: Vec::new(),
            words: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn depth(&self) -> usize {
        self.frames.len()
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.depth() >= DEPTH_LIMIT
    }

    /// Forgets the open calls, and goes on inside `depth` calls of which nothing is known.
    pub fn restart(&mut self, depth: usize) {
        self.words.clear();
        self.frames.clear();
        self.frames.resize(depth.min(DEPTH_LIMIT), None);
    }

    #[inline]
    pub fn push(&mut self, entered: Entered<'t>, arguments: &[u64]) {
        let start = self.words.len();
        let library_depth = self.library_depth() + u32::from(entered.function.is_of_library);
        self.words.extend_from_slice(arguments);
        self.frames.push(Some(Frame {
            entered,
            arguments: start,
            callers: self.words.len(),
            numbers: self.words.len(),
            end: self.words.len(),
            library_depth,
        }));
    }

    /// Opens a call that cannot be read, so that its return closes no other.
    pub fn push_unknown(&mut self) {
        self.frames.truncate(DEPTH_LIMIT);
        self.frames.push(None);
    }

    /// Gives the innermost call the return addresses of its callers, unless it has them.
    pub fn set_callers(&mut self, addresses: &[u64]) {
        if let Some(Some(frame)) = self.frames.last_mut()
            && frame.callers == self.words.len()
        {
            self.words.extend_from_slice(addresses);
            frame.numbers = self.words.len();
            frame.end = self.words.len();
        }
    }

    /// Gives the innermost call the numbers of its operation, unless it has them.
    pub fn set_numbers(&mut self, numbers: &[u64]) {
        if let Some(Some(frame)) = self.frames.last_mut()
            && frame.numbers == self.words.len()
        {
            self.words.extend_from_slice(numbers);
            frame.end = self.words.len();
        }
    }

    #[inline(always)]
    fn library_depth(&self) -> u32 {
        let innermost = self.frames.last().and_then(Option::as_ref);
        innermost.map_or(0, |frame| frame.library_depth)
    }

    /// Whether a call of this function, entered now, is one that [`Call::enters_runtime`].
    #[inline(always)]
    pub fn would_enter_runtime(&self, function: &Function) -> bool {
        self.depth() == self.library_depth() as usize && !function.is_of_library
    }

    #[inline]
    pub fn pop(&mut self) {
        if let Some(Some(frame)) = self.frames.pop() {
            self.words.truncate(frame.arguments);
        }
    }

    /// The function of the innermost open call.
    #[inline]
    pub fn innermost_function(&self) -> Option<&'t Function> {
        Some(self.frames.last()?.as_ref()?.entered.function)
    }

    /// A call that is entered now, inside those that are open.
    #[inline(always)]
    pub fn new_call<'a>(&self, entered: Entered<'t>, arguments: &'a [u64]) -> Call<'a>
    where
        't: 'a,
    {
        self.call_at(self.depth(), entered, arguments)
    }

    /// The open call at some depth, unless nothing is known of it.
    #[inline(always)]
    pub fn open_call(&self, depth: usize) -> Option<Call<'_>> {
        let frame = self.frames.get(depth)?.as_ref()?;
        let arguments = &self.words[frame.arguments..frame.callers];
        Some(Call {
            stack: &self.words[frame.callers..frame.numbers],
            numbers: &self.words[frame.numbers..frame.end],
            ..self.call_at(depth, frame.entered, arguments)
        })
    }

    #[inline(always)]
    fn call_at<'a>(&self, depth: usize, entered: Entered<'t>, arguments: &'a [u64]) -> Call<'a>
    where
        't: 'a,
    {
        let parent = self.frames[..depth].last().and_then(Option::as_ref);
        Call {
            process: self.process,
            function: entered.function,
            id: entered.id,
            parent: parent.map(|frame| frame.entered.id),
            depth: depth as u32,
            tid: self.tid,
            start: entered.start,
            end: None,
            stack: &[],
            entry: arguments,
            exit: &[],
            library_depth: parent.map_or(0, |frame| frame.library_depth),
            numbers: &[],
        }
    }
}
