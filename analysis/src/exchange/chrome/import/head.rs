//! What Kineto writes beside the events: the rank, the GPUs, the host and the base of the times.

use std::io::{self, BufRead};

use hsatap_format::entry::Agent;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::event::Event;
use crate::exchange::json_stream::JsonStream;
use crate::exchange::staging::Run;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Distributed {
    pub rank: Option<u32>,
    pub world_size: Option<u32>,
    pub pg_config: Vec<GroupConfig>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct GroupConfig {
    pub pg_name: String,
    pub ranks: Vec<u32>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Device {
    name: String,
    compute_major: u32,
    compute_minor: u32,
    num_sms: u32,
    warp_size: u32,
}

#[derive(Default)]
pub struct Head {
    pub distributed: Distributed,
    devices: Vec<Device>,
    host: String,
    time_base: u64,
    /// Only hsatap's own export says so, and its times are not on the wall clock.
    is_virtual: Option<bool>,
    program: Option<String>,
}

/// A value of another type is as good as none: the events matter more.
fn parse_or_default<T: DeserializeOwned + Default>(
    json: &mut JsonStream<impl BufRead>,
) -> io::Result<T> {
    Ok(serde_json::from_slice(json.bytes()?).unwrap_or_default())
}

impl Head {
    pub fn read_member(
        &mut self,
        key: &str,
        json: &mut JsonStream<impl BufRead>,
    ) -> io::Result<()> {
        match key {
            "distributedInfo" => self.distributed = parse_or_default(json)?,
            "deviceProperties" => self.devices = parse_or_default(json)?,
            "host_name" => self.host = parse_or_default(json)?,
            "baseTimeNanoseconds" => self.time_base = parse_or_default(json)?,
            "virtualGpu" => self.is_virtual = parse_or_default(json)?,
            _ => json.skip()?,
        }
        Ok(())
    }

    /// Kineto names the program first, and then gives each GPU the same name.
    pub fn note_process_name(&mut self, event: &Event) {
        if self.program.is_none() {
            self.program = event.args.name.parse();
        }
    }

    pub fn describe(self, run: &mut Run) {
        if run.tool != super::kineto::TOOL {
            return;
        }
        run.gpu_model = self.gpu_model();
        run.host = self.host;
        run.time_base = self.time_base;
        run.is_on_wall_clock = self.is_virtual.is_none();
        run.is_virtual = self.is_virtual == Some(true);
        if let Some(rank) = self.distributed.rank {
            run.environment.push(format!("RANK={rank}"));
        }
        // The export's name for a process has its ID in brackets.
        let program = self.program.unwrap_or_default();
        let program = program.split(" (pid ").next().unwrap_or_default();
        run.command.push(
            if program.is_empty() {
                "python"
            } else {
                program
            }
            .into(),
        );
    }

    /// On ROCm an event's `device` is often the driver's node, and so no place in the list of
    /// devices. That list is of use only if all its GPUs are alike.
    fn gpu_model(&self) -> Agent {
        let Some((first, others)) = self.devices.split_first() else {
            return Agent::default();
        };
        if others.iter().any(|other| other != first) {
            return Agent::default();
        }
        // Other numbers stand for several processors, or for NVIDIA's.
        let target = match (first.warp_size, first.compute_major, first.compute_minor) {
            (64, 9, 4) => "gfx942",
            (64, 9, 5) => "gfx950",
            _ => "",
        };
        Agent {
            target: target.into(),
            product: first.name.clone(),
            compute_units: first.num_sms,
            wave_size: first.warp_size,
            ..Agent::default()
        }
    }
}
