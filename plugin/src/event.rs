//! Agents, code objects and names, as a callback sees them.

use crate::abi;

/// An agent, a code object or a name has come or gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)] // `include/hsatap.h` documents the fields.
pub enum Event<'a> {
    Agent {
        handle: u64,
        index: u32,
        target: &'a str,
    },
    ObjectLoad {
        id: u32,
        agent: u64,
        address: u64,
        bytes: u64,
        uri: &'a str,
    },
    ObjectUnload {
        id: u32,
    },
    Kernel {
        id: u32,
        object: u32,
        address: u64,
        symbol: &'a str,
    },
    HostSymbol {
        address: u64,
        symbol: &'a str,
    },
}

impl<'a> Event<'a> {
    /// The event that the host describes, or `None` if it is of a kind that came after this crate.
    pub(crate) fn new(raw: &abi::Event, name: &'a str) -> Option<Self> {
        let event = match raw.kind {
            abi::EVENT_AGENT => Self::Agent {
                handle: raw.agent,
                index: raw.id,
                target: name,
            },
            abi::EVENT_OBJECT_LOAD => Self::ObjectLoad {
                id: raw.id,
                agent: raw.agent,
                address: raw.address,
                bytes: raw.bytes,
                uri: name,
            },
            abi::EVENT_OBJECT_UNLOAD => Self::ObjectUnload { id: raw.id },
            abi::EVENT_KERNEL => Self::Kernel {
                id: raw.id,
                object: raw.object_id,
                address: raw.address,
                symbol: name,
            },
            abi::EVENT_HOST_SYMBOL => Self::HostSymbol {
                address: raw.address,
                symbol: name,
            },
            _ => return None,
        };
        Some(event)
    }
}
