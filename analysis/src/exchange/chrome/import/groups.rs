//! The collectives that PyTorch names in the arguments of RCCL's kernels, and their process groups.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use hsatap_trace::collective::data_type_named;

use super::event::Arguments;
use super::head::Distributed;
use crate::exchange::collectives::data_type_of;
use crate::exchange::staging::{Collective, Group};

/// Real jobs have some dozens on each rank. The collectives of any more are plain kernels.
const GROUP_LIMIT: usize = 4096;

/// A group as a kernel's arguments describe it.
#[derive(PartialEq, Hash)]
struct Described {
    name: String,
    size: u32,
    /// The text of a list, which PyTorch shortens with `...` if it is long.
    ranks: String,
}

/// The groups of one file, in the order of their first use.
#[derive(Default)]
pub struct Groups(Vec<Described>);

impl Groups {
    /// The collective that a kernel carries out. Sends and receives name no peer, and are none.
    pub fn collective_of(&mut self, args: &Arguments) -> Option<Collective> {
        let name: String = args.collective.parse()?;
        // A graph's one call launches the kernels of many collectives.
        if args.graph.number::<u64>().is_some_and(|graph| graph != 0) {
            return None;
        }
        let function = function_for(&name)?;
        let size = args.group_size.number().filter(|size| *size > 0)?;
        let in_count: u64 = args.in_count.number()?;
        let count = match Collective::FUNCTIONS[function] {
            "ncclReduceScatter" => args.out_count.number()?,
            "ncclAllToAll" => in_count / u64::from(size),
            _ => in_count,
        };
        let data_type = args.dtype.parse::<String>().unwrap_or_default();
        let described = Described {
            name: args.group_name.parse().unwrap_or_default(),
            size,
            ranks: args.group_ranks.parse().unwrap_or_default(),
        };
        Some(Collective {
            function,
            group: self.place_of(described)?,
            seq: args.seq.number(),
            count,
            data_type: data_type_of(&data_type)
                .and_then(data_type_named)
                .unwrap_or(u8::MAX),
        })
    }

    fn place_of(&mut self, group: Described) -> Option<usize> {
        if let Some(place) = self.0.iter().position(|known| *known == group) {
            return Some(place);
        }
        if self.0.len() == GROUP_LIMIT {
            return None;
        }
        self.0.push(group);
        Some(self.0.len() - 1)
    }

    pub fn resolve(self, distributed: &Distributed) -> Vec<Group> {
        let resolve = |group: Described| Group {
            id: BuildHasherDefault::<DefaultHasher>::new().hash_one(&group),
            size: group.size,
            own_rank: group.own_rank(distributed),
        };
        self.0.into_iter().map(resolve).collect()
    }
}

impl Described {
    fn own_rank(&self, distributed: &Distributed) -> Option<u32> {
        let rank = distributed.rank?;
        let listed: Vec<u32> = serde_json::from_str(&self.ranks).unwrap_or_default();
        let mut configs = distributed.pg_config.iter();
        let configured = configs.find(|config| config.pg_name == self.name);
        let lists = [Some(&listed), configured.map(|config| &config.ranks)];

        let mut lists = lists.into_iter().flatten();
        match lists.find(|ranks| ranks.len() == self.size as usize) {
            Some(ranks) => Some(ranks.iter().position(|member| *member == rank)? as u32),
            None => (distributed.world_size == Some(self.size) && rank < self.size).then_some(rank),
        }
    }
}

/// The place in [`Collective::FUNCTIONS`] for a name such as `_allgather_base`.
fn function_for(name: &str) -> Option<usize> {
    let name = name.replace('_', "");
    // The list has each function before those whose names its own starts with.
    Collective::FUNCTIONS.iter().position(|function| {
        let stem = function.trim_start_matches("nccl").to_lowercase();
        name.starts_with(&stem)
    })
}
