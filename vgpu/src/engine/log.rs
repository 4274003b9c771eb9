//! The log: a line for each packet of a compute queue, each copy of a DMA queue, and each slow read.
//!
//! A line is a word for its kind, and then `key=value` words.

use std::fmt::{Arguments, Display};
use std::fs::File;
use std::io::Write;

use super::packets::{Dispatch, Packet};
use super::ring::Ring;
use super::signal::Times;
use super::{Gpu, symbols};
use crate::config;

fn write_line(mut file: &File, kind: &str, ring: &Ring, details: Arguments) {
    let line = format!(
        "{kind} pid={} gpu={} queue={} index={} {details}\n",
        std::process::id(),
        ring.gpu,
        ring.queue_id,
        ring.position,
    );
    // One write keeps the lines of several processes whole. A program that has closed the file
    // loses its log, and nothing else.
    let _ = file.write_all(line.as_bytes());
}

fn sizes([x, y, z]: [impl Display; 3]) -> String {
    format!("{x},{y},{z}")
}

pub fn dispatch(
    gpu: &Gpu,
    ring: &Ring,
    dispatch: &Dispatch,
    times: Times,
    metadata_event: Option<u32>,
) {
    let Some(file) = &gpu.config.log else {
        return;
    };
    let mut optional = String::new();
    if let Some(cluster) = dispatch.cluster {
        optional += &format!(" cluster={}", sizes(cluster));
    }
    if let Some(event_id) = metadata_event {
        optional += &format!(" metadata_event={event_id}");
    }
    let name = symbols::kernel_name(&gpu.memory, dispatch.kernel_object);

    let details = format!(
        "header={:#06x} setup={} kernel_object={:#x} grid={} workgroup={}{optional} lds={} \
         scratch={} kernarg={:#x} start_ns={} end_ns={} name={}",
        dispatch.header,
        dispatch.setup,
        dispatch.kernel_object,
        sizes(dispatch.grid),
        sizes(dispatch.workgroup),
        dispatch.lds_bytes,
        dispatch.scratch_bytes,
        dispatch.kernarg,
        times.start,
        times.end,
        name.as_deref().unwrap_or(symbols::NO_NAME),
    );
    write_line(file, "dispatch", ring, format_args!("{details}"));
}

/// Logs a packet of a compute queue that is not a dispatch.
pub fn packet(gpu: &Gpu, ring: &Ring, packet: Packet) {
    let Some(file) = &gpu.config.log else {
        return;
    };
    let header = packet.header;
    let words: [u64; 8] = bytemuck::cast(packet);
    write_line(
        file,
        "packet",
        ring,
        format_args!("header={header:#06x} words={words:x?}"),
    );
}

/// Logs the bytes that a DMA packet has moved to one destination.
pub fn copy(gpu: &Gpu, ring: &Ring, kind: &str, source: u64, destination: u64, bytes: u64) {
    let Some(file) = &gpu.config.log else {
        return;
    };
    write_line(
        file,
        "copy",
        ring,
        format_args!("kind={kind} source={source:#x} destination={destination:#x} bytes={bytes}"),
    );
}

/// Logs a load by the host from device memory, and the last packet that the memory's queue was rung for.
pub fn host_read(address: u64, doorbell: u64) {
    if let Some(mut file) = config::get().log.as_ref() {
        let pid = std::process::id();
        let line = format!("read pid={pid} address={address:#x} doorbell={doorbell}\n");
        let _ = file.write_all(line.as_bytes());
    }
}
