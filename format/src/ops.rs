//! API IDs, and the numbers by which records name their kind.

use std::ops::Range;

/// Function ops are below this.
pub const OP_LIMIT: u16 = 4096;
/// Ops from here up stand for further signatures of a function.
pub const SPARE_OPS: u16 = 3584;
/// The most bytes that are copied of one string or list.
pub const POINTEE_LIMIT: usize = 8192;

/// The schema of this build, as JSON.
pub const SCHEMA: &str = include_str!("../generated/schema.json");

/// An API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Domain {
    /// The HSA runtime.
    Hsa,
    /// The HIP runtime.
    Hip,
    /// ROCTx markers.
    Roctx,
}

impl Domain {
    /// Every API.
    pub const ALL: [Self; 3] = [Self::Hsa, Self::Hip, Self::Roctx];

    /// The name in options and listings.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Hsa => "hsa",
            Self::Hip => "hip",
            Self::Roctx => "roctx",
        }
    }

    /// Its bit in a plugin's set of domains, which is `HSATAP_DOMAIN_*` in `hsatap.h`.
    pub const fn plugin_bit(self) -> u32 {
        match self {
            Self::Hsa => 1,
            Self::Hip => 2,
            Self::Roctx => 4,
        }
    }

    /// The IDs that are set aside for its functions.
    pub const fn ids(self) -> Range<u16> {
        match self {
            Self::Hsa => 0..1024,
            Self::Hip => 1024..3072,
            Self::Roctx => 3072..SPARE_OPS,
        }
    }
}

macro_rules! api_ids {
    ($($name:ident = $id:literal,)*) => {
        /// A function's number, which is the same for every ROCm and hsatap version.
        #[allow(non_camel_case_types, missing_docs)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u16)]
        pub enum ApiId { $($name = $id,)* }

        impl ApiId {
            /// Every function, by ID.
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            /// The function's name.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$name => stringify!($name),)* }
            }
        }
    };
}
include!("../generated/api_ids.rs");

impl ApiId {
    /// The function with this name.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|id| id.name() == name)
    }

    /// The function with this number.
    pub fn from_number(number: u16) -> Option<Self> {
        Self::ALL
            .binary_search_by_key(&number, |id| *id as u16)
            .ok()
            .map(|at| Self::ALL[at])
    }

    /// The API that it belongs to.
    pub fn domain(self) -> Domain {
        let found = Domain::ALL
            .into_iter()
            .find(|domain| domain.ids().contains(&(self as u16)));
        found.unwrap_or(Domain::Hsa)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_numbers_lead_to_each_other() {
        for &id in ApiId::ALL {
            assert_eq!(ApiId::from_name(id.name()), Some(id));
            assert_eq!(ApiId::from_number(id as u16), Some(id));
            assert_eq!(
                id.name().starts_with("hsa_"),
                id.domain() == Domain::Hsa,
                "{id:?}"
            );
        }
        assert_eq!(ApiId::from_name("cudaMalloc"), None);
    }
}
