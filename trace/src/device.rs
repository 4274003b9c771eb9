//! Physical GPUs. Each process numbers the GPUs that it sees from 0, so an index is no identity.

use std::collections::{BTreeMap, BTreeSet};

use hsatap_format::entry::{self, Agent};

/// One physical GPU. Every process that sees it has an equal one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Device {
    /// Its place among the trace's GPUs, which are ordered by host and then by PCI address.
    pub number: usize,
    /// Its host and PCI address, such as `node7/0000:c1:00.0`. Where an imported file lacks the
    /// address, it has the driver's node in its place, as in `node7/node-2`.
    pub name: String,
    /// As little of the name as tells it from the trace's other GPUs, such as `c1:00.0`.
    pub label: String,
    /// Its target ID, which is empty if that is unknown.
    pub target: String,
}

/// Where a GPU is within its machine.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Slot {
    Pci { domain: u32, location: u32 },
    Node(u32),
}

impl Slot {
    fn of(agent: &Agent) -> Self {
        if agent.pci == 0 {
            return Self::Node(agent.node);
        }
        Self::Pci {
            domain: (agent.pci >> 32) as u32,
            location: agent.pci as u32,
        }
    }

    fn is_in_first_domain(self) -> bool {
        !matches!(self, Self::Pci { domain: 1.., .. })
    }

    /// As `lspci` writes it.
    fn text(self, with_domain: bool) -> String {
        match self {
            Self::Node(node) => format!("node-{node}"),
            Self::Pci { domain, location } => {
                let bus = location >> 8;
                let device = (location >> 3) & 0x1f;
                let function = location & 7;
                let address = format!("{bus:02x}:{device:02x}.{function}");
                if with_domain {
                    format!("{domain:04x}:{address}")
                } else {
                    address
                }
            }
        }
    }
}

/// What a process knows of its machine and its GPUs.
pub(crate) struct Sighting<'a> {
    pub about: &'a entry::Process,
    pub agents: &'a [Agent],
}

impl Sighting<'_> {
    /// Containers on one machine have host names of their own, but share its boot ID.
    fn machine(&self) -> String {
        if self.about.boot_id.is_empty() {
            self.host()
        } else {
            self.about.boot_id.clone()
        }
    }

    /// Some imported files name no host, so nothing says that two of their processes share a GPU.
    fn host(&self) -> String {
        if !self.about.host.is_empty() {
            return self.about.host.clone();
        }
        // Ranks in containers can have the same PID.
        let mut variables = self.about.environment.iter();
        match variables.find_map(|variable| variable.strip_prefix("RANK=")) {
            Some(rank) => format!("rank-{rank}"),
            None => format!("pid-{}", self.about.pid),
        }
    }

    fn gpus(&self) -> impl Iterator<Item = &Agent> {
        self.agents.iter().filter(|agent| agent.is_gpu)
    }
}

/// A name for each machine: the host name of its first process, with a number if that is taken.
fn machine_names(sightings: &[Sighting]) -> BTreeMap<String, String> {
    let mut names = BTreeMap::new();
    let mut uses_of_host: BTreeMap<String, u32> = BTreeMap::new();
    for sighting in sightings {
        if sighting.gpus().next().is_none() || names.contains_key(&sighting.machine()) {
            continue;
        }
        let host = sighting.host();
        let uses = uses_of_host.entry(host.clone()).or_default();
        *uses += 1;
        let name = match *uses {
            1 => host,
            count => format!("{host}#{count}"),
        };
        names.insert(sighting.machine(), name);
    }
    names
}

/// For each process, its GPUs by their indices in it.
pub(crate) fn identify(sightings: &[Sighting]) -> Vec<BTreeMap<u32, Device>> {
    let machines = machine_names(sightings);
    let place_of = |sighting: &Sighting, gpu| (&machines[&sighting.machine()], Slot::of(gpu));

    let mut places = BTreeSet::new();
    for sighting in sightings {
        places.extend(sighting.gpus().map(|gpu| place_of(sighting, gpu)));
    }
    let places = Vec::from_iter(places);
    let has_domains = !places.iter().all(|(_, slot)| slot.is_in_first_domain());

    let mut all = Vec::new();
    for sighting in sightings {
        let mut devices = BTreeMap::new();
        for gpu in sighting.gpus() {
            let (host, slot) = place_of(sighting, gpu);
            let short_slot = slot.text(has_domains);
            let device = Device {
                number: places.partition_point(|place| *place < (host, slot)),
                name: format!("{host}/{}", slot.text(true)),
                label: match machines.len() {
                    1 => short_slot,
                    _ => format!("{host}/{short_slot}"),
                },
                target: gpu.target.clone(),
            };
            devices.entry(gpu.index).or_insert(device);
        }
        all.push(devices);
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The device of each process, given its host, its boot, and the PCI address of its GPU 0.
    fn devices(processes: &[(&str, &str, u64)]) -> Vec<Device> {
        let mut entries = Vec::new();
        for &(host, boot_id, pci) in processes {
            let about = entry::Process {
                pid: entries.len() as u32 + 1,
                host: host.into(),
                boot_id: boot_id.into(),
                ..entry::Process::default()
            };
            let gpu = Agent {
                is_gpu: true,
                node: 2,
                pci,
                ..Agent::default()
            };
            entries.push((about, [gpu]));
        }
        let sightings = entries
            .iter()
            .map(|(about, agents)| Sighting { about, agents });
        let all = identify(&Vec::from_iter(sightings));
        all.into_iter().map(|gpus| gpus[&0].clone()).collect()
    }

    #[test]
    fn containers_on_one_machine_share_its_gpus() {
        let found = devices(&[("a", "1", 0xc100), ("b", "1", 0x0309), ("c", "1", 0xc100)]);
        assert_eq!(found[0], found[2]);
        assert_eq!(found[0].name, "a/0000:c1:00.0");
        assert_eq!(found[1].label, "03:01.1");
        assert_eq!([found[0].number, found[1].number], [1, 0]);
    }

    #[test]
    fn machines_of_one_name_are_told_apart() {
        let found = devices(&[("a", "1", 0x300), ("a", "2", 0x300)]);
        assert_eq!(found[0].label, "a/03:00.0");
        assert_eq!(found[1].label, "a#2/03:00.0");
    }

    #[test]
    fn a_label_has_the_domain_if_any_gpu_needs_it() {
        let found = devices(&[("a", "1", 0x300), ("a", "1", (1 << 32) | 0x300)]);
        assert_eq!(found[0].label, "0000:03:00.0");
        assert_eq!(found[1].label, "0001:03:00.0");
    }

    #[test]
    fn a_gpu_with_no_address_goes_by_its_node() {
        assert_eq!(devices(&[("a", "", 0)])[0].name, "a/node-2");
    }

    #[test]
    fn processes_with_no_host_are_not_taken_to_share_a_gpu() {
        let found = devices(&[("", "", 0x300), ("", "", 0x300)]);
        assert_eq!(found[0].label, "pid-1/03:00.0");
        assert_eq!(found[1].label, "pid-2/03:00.0");
    }
}
