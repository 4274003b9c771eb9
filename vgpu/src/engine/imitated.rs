//! The kernels that a target which only times has to imitate, so that RCCL runs on it.

use std::collections::BTreeMap;

use bytemuck::{Pod, Zeroable};

use super::packets::Dispatch;
use super::{Gpu, symbols};

/// A larger copy or fill only takes time, so that a program's tensors take no memory.
const BYTE_LIMIT: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Copy,
    Fill,
    Collective,
    Other,
}

/// The kinds of a queue's kernels. A name is slow to find.
#[derive(Default)]
pub struct Kinds {
    by_descriptor: BTreeMap<u64, Kind>,
    /// Another kernel can be at the same address only after some memory has been freed.
    frees_seen: u64,
}

impl Kinds {
    pub fn of(&mut self, gpu: &Gpu, dispatch: &Dispatch) -> Kind {
        if gpu.config.computes {
            return Kind::Other;
        }
        if self.frees_seen != gpu.memory.free_count() {
            self.frees_seen = gpu.memory.free_count();
            self.by_descriptor.clear();
        }
        let known = self.by_descriptor.entry(dispatch.kernel_object);
        *known.or_insert_with(|| {
            match symbols::kernel_name(&gpu.memory, dispatch.kernel_object).as_deref() {
                Some("__amd_rocclr_copyBuffer.kd") => Kind::Copy,
                Some("__amd_rocclr_fillBufferAligned.kd") => Kind::Fill,
                Some(name) if name.contains("ncclDevKernel") => Kind::Collective,
                _ => Kind::Other,
            }
        })
    }
}

/// The arguments of HIP's copy, from ROCm 6.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct CopyArgs {
    source: u64,
    destination: u64,
    bytes: u64,
    remainder: u32,
    word_bytes: u32,
    end_of_words: u64,
}

/// The arguments of HIP's fill, from ROCm 6.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct FillArgs {
    start: u64,
    pattern: u64,
    pattern_words: u32,
    word_bytes: u32,
    end: u64,
}

fn arguments<T: Pod>(gpu: &Gpu, dispatch: &Dispatch) -> Option<T> {
    let bytes = gpu.memory.reach(dispatch.kernarg, size_of::<T>() as u64)?;
    Some(bytes.read(0))
}

/// Does a small copy. It gives `None` for one that is large, stray or of an older form.
pub fn copy(gpu: &Gpu, dispatch: &Dispatch) -> Option<()> {
    let args: CopyArgs = arguments(gpu, dispatch)?;
    let end = args.end_of_words.checked_add(args.remainder.into())?;
    if args.bytes > BYTE_LIMIT || end.checked_sub(args.destination)? != args.bytes {
        return None;
    }
    let source = gpu.memory.reach(args.source, args.bytes)?;
    gpu.memory
        .reach(args.destination, args.bytes)?
        .copy_from(source);
    Some(())
}

/// Does a small fill, likewise.
pub fn fill(gpu: &Gpu, dispatch: &Dispatch) -> Option<()> {
    let args: FillArgs = arguments(gpu, dispatch)?;
    let bytes = args.end.checked_sub(args.start)?;
    let pattern_bytes = u64::from(args.pattern_words) * u64::from(args.word_bytes);
    if bytes > BYTE_LIMIT || !(1..=bytes).contains(&pattern_bytes) {
        return None;
    }
    let mut pattern = vec![0; pattern_bytes as usize];
    gpu.memory
        .reach(args.pattern, pattern_bytes)?
        .read_bytes(&mut pattern);
    let filled = pattern.repeat((bytes / pattern_bytes) as usize);
    gpu.memory.reach(args.start, bytes)?.write_bytes(&filled);
    Some(())
}
