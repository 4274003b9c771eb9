//! The log of packets: one line of `key=value` words for each.

use std::io::Write;

use crate::aql::Dispatch;
use crate::device::Device;
use crate::queues::Queue;
use crate::{config, lock};

fn write(kind: &str, queue: &Queue, rest: std::fmt::Arguments) {
    let Some(mut file) = config::get().log.as_ref() else {
        return;
    };
    let (
        pid,
        Queue {
            gpu, id, position, ..
        },
    ) = (std::process::id(), queue);
    let line = format!("{kind} pid={pid} gpu={gpu} queue={id} index={position} {rest}\n");
    // A program that closed the file loses its log, and nothing else.
    let _ = file.write_all(line.as_bytes());
}

pub fn dispatch(queue: &Queue, packet: &Dispatch, [start, end]: [u64; 2], name: Option<&str>) {
    let Dispatch {
        header,
        setup,
        grid: [x, y, z],
        workgroup: [wx, wy, wz],
        lds,
        scratch,
        ..
    } = packet;
    let Dispatch {
        kernel, kernarg, ..
    } = packet;
    let name = name.unwrap_or("?");
    let rest = format_args!(
        "header={header:#06x} setup={setup} kernel_object={kernel:#x} grid={x},{y},{z} \
         workgroup={wx},{wy},{wz} lds={lds} scratch={scratch} kernarg={kernarg:#x} \
         start_ns={start} end_ns={end} name={name}"
    );
    write("dispatch", queue, rest);
}

pub fn packet(queue: &Queue, words: [u64; 8]) {
    write(
        "packet",
        queue,
        format_args!("header={:#06x} words={words:x?}", words[0] as u16),
    );
}

/// Looks a kernel descriptor up in the dynamic symbols of the code object loaded around it.
pub fn kernel_name(device: &Device, descriptor: u64) -> Option<String> {
    const PT_DYNAMIC: u32 = 2;
    let [hash_tag, strings_tag, symbols_tag] = [4, 5, 6];
    let buffer = lock(&device.memory).find(descriptor)?;
    let word = |address: u64| Some(buffer.reach(address, 8)?.read::<u64>());
    let mut base = descriptor & !4095;
    while word(base)? as u32 != u32::from_le_bytes(*b"\x7fELF") {
        base = base.checked_sub(4096)?;
    }
    let (headers, count) = (
        base.wrapping_add(word(base + 32)?),
        word(base + 56)? & 0xffff,
    );
    let mut headers = (0..count).map(|index| headers.wrapping_add(56 * index));
    let dynamic = headers.find(|&at| word(at).is_some_and(|kind| kind as u32 == PT_DYNAMIC))?;
    let dynamic = base.wrapping_add(word(dynamic + 16)?);
    let table = |tag: u64| {
        let mut items = (dynamic..)
            .step_by(16)
            .take_while(|&at| word(at).is_some_and(|t| t != 0));
        Some(base.wrapping_add(word(items.find(|&at| word(at) == Some(tag))? + 8)?))
    };
    let (symbols, count) = (table(symbols_tag)?, word(table(hash_tag)?)? >> 32);
    let mut symbols = (0..count).map(|index| symbols.wrapping_add(24 * index));
    let symbol = symbols.find(|&at| word(at + 8) == Some(descriptor - base))?;
    let name = table(strings_tag)? + (word(symbol)? & 0xffff_ffff);
    let bytes = (name..).map_while(|at| Some(buffer.reach(at, 1)?.read::<u8>()));
    String::from_utf8(bytes.take_while(|byte| *byte != 0).collect()).ok()
}
