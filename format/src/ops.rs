//! The APIs that are traced, and the two numbers that each of their functions has.
//!
//! - Its **ID** ([`ApiId`]) names it to options and to plugins, and never changes. Each API
//!   ([`Api`]) has a range of IDs of its own.
//! - Its **op** is what its records carry. Each trace holds the schema that says what its ops mean,
//!   so a reader never needs an ID.
//!
//! A function whose ID is below [`SPARE_OPS`] has that number as its op too. Every other function,
//! and every further signature of a function, gets an op that is free. So a new API leaves the
//! format as it is.

use std::ops::Range;

/// The ops of functions are below this.
pub const OP_LIMIT: u16 = 4096;

/// The ops from here up are never a function's ID.
pub const SPARE_OPS: u16 = 3584;

/// Every ID of this build is below this. It is the length of a table that is indexed by ID.
pub const ID_LIMIT: u16 = Api::ALL[Api::ALL.len() - 1].ids().end;

/// The most bytes that are copied of one string or list.
pub const POINTEE_LIMIT: usize = 8192;

/// The schema of this build, as JSON.
pub const SCHEMA: &str = include_str!("../generated/schema.json");

/// Defines [`Api`] from the entries of `codegen/domains.txt`, which are in the order of their IDs.
macro_rules! domains {
    ($(
        $variant:ident {
            name: $name:literal,
            title: $title:literal,
            ids: $ids:expr,
            plugin_bit: $plugin_bit:literal,
            library: $library:literal $(,)?
        }
    )*) => {
        /// An API whose calls can be traced, which options call a domain. More will be added.
        #[non_exhaustive]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Api {
            $(
                #[doc = concat!("The functions of ", $title, ".")]
                $variant,
            )*
        }

        impl Api {
            /// Every API, in the order of their IDs.
            pub const ALL: [Self; [$($name),*].len()] = [$(Self::$variant),*];

            /// The [`name`](Self::name) of every API.
            pub const NAMES: [&str; Self::ALL.len()] = [$($name),*];

            /// The [`plugin_bit`](Self::plugin_bit) of every API, together.
            pub const PLUGIN_BITS: u32 = 0 $(| $plugin_bit)*;

            /// The name in options, listings and the schema, such as `roctx`.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// The name in a sentence, such as `ROCTx`.
            pub const fn title(self) -> &'static str {
                match self {
                    $(Self::$variant => $title,)*
                }
            }

            /// The IDs that are set aside for its functions.
            pub const fn ids(self) -> Range<u16> {
                match self {
                    $(Self::$variant => $ids,)*
                }
            }

            /// Its bit in a plugin's set of domains, which C knows as `HSATAP_DOMAIN_*`. It is
            /// never the bit of dispatches or of copies.
            pub const fn plugin_bit(self) -> u32 {
                match self {
                    $(Self::$variant => $plugin_bit,)*
                }
            }

            /// The usual file name of the library that implements it, without a version.
            pub const fn library(self) -> &'static str {
                match self {
                    $(Self::$variant => $library,)*
                }
            }

            /// The text of `hsatap/NAME_api.h`, which gives plugins its IDs and typed arguments.
            #[inline]
            pub const fn c_header(self) -> &'static str {
                match self {
                    $(Self::$variant => {
                        include_str!(concat!("../include/hsatap/", $name, "_api.h"))
                    })*
                }
            }
        }
    };
}
include!("../generated/domains.rs");

/// The first three APIs. Programs may match on all of these, so only [`Api`] grows.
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
    /// All three.
    pub const ALL: [Self; 3] = [Self::Hsa, Self::Hip, Self::Roctx];

    /// The same as an [`Api`].
    pub const fn api(self) -> Api {
        match self {
            Self::Hsa => Api::Hsa,
            Self::Hip => Api::Hip,
            Self::Roctx => Api::Roctx,
        }
    }

    /// The name in options and listings.
    pub const fn name(self) -> &'static str {
        self.api().name()
    }

    /// The IDs that are set aside for its functions.
    pub const fn ids(self) -> Range<u16> {
        self.api().ids()
    }
}

impl Api {
    /// The same as a [`Domain`], if it is one of the first three.
    pub fn domain(self) -> Option<Domain> {
        Domain::ALL.into_iter().find(|domain| domain.api() == self)
    }

    /// Whether it is a library on top of HIP, whose own HIP calls count as the program's.
    #[inline(always)]
    pub const fn is_library(self) -> bool {
        !matches!(self, Self::Hsa | Self::Hip | Self::Roctx)
    }

    /// The API with this [`name`](Self::name).
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|domain| domain.name() == name)
    }

    /// The API that this ID is set aside for.
    #[inline]
    pub const fn of_id(id: u16) -> Option<Self> {
        let mut index = 0;
        while index < Self::ALL.len() {
            let ids = Self::ALL[index].ids();
            if ids.start <= id && id < ids.end {
                return Some(Self::ALL[index]);
            }
            index += 1;
        }
        None
    }
}

/// Defines [`ApiId`] from the entries of `codegen/ids.txt`.
macro_rules! api_ids {
    ($($name:ident = $id:literal),* $(,)?) => {
        /// A function's number, which is the same for every ROCm and hsatap version.
        ///
        /// Each new ROCm adds functions, so a `match` on this needs an arm for the rest.
        #[non_exhaustive]
        #[allow(non_camel_case_types, missing_docs)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u16)]
        pub enum ApiId {
            $($name = $id,)*
        }

        impl ApiId {
            /// Every function, by ID.
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            /// The function's name.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$name => stringify!($name),)*
                }
            }
        }
    };
}
include!("../generated/api_ids.rs");

impl ApiId {
    /// The function whose records carry this op in this build.
    pub fn of_op(op: u16) -> Option<Self> {
        let given = GIVEN_OPS.iter().find(|(given, _)| *given == op);
        given.map(|(_, id)| *id).or_else(|| Self::from_number(op))
    }

    /// The function with this name.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|id| id.name() == name)
    }

    /// The function with this number.
    pub fn from_number(number: u16) -> Option<Self> {
        let index = Self::ALL.binary_search_by_key(&number, |id| *id as u16);
        Some(Self::ALL[index.ok()?])
    }

    /// The API that it belongs to.
    pub fn api(self) -> Api {
        // The generator refuses an ID outside its API's range, so the default is never taken.
        Api::of_id(self as u16).unwrap_or(Api::Hsa)
    }

    /// The same among the first three APIs. A function of a library on top of HIP gives HIP.
    pub fn domain(self) -> Domain {
        self.api().domain().unwrap_or(Domain::Hip)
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
            assert!((id as u16) < ID_LIMIT);

            let has_hsa_name = id.name().starts_with("hsa_");
            assert_eq!(id.api() == Api::Hsa, has_hsa_name, "{id:?}");
        }
        assert_eq!(ApiId::from_name("cudaMalloc"), None);
    }

    #[test]
    fn the_first_three_domains_keep_their_ids_and_bits() {
        let expected = [
            ("hsa", 0..1024, 1),
            ("hip", 1024..3072, 2),
            ("roctx", 3072..3584, 4),
        ];
        for (name, ids, plugin_bit) in expected {
            let domain = Api::from_name(name).unwrap();
            assert_eq!(domain.ids(), ids);
            assert_eq!(domain.plugin_bit(), plugin_bit);
            assert_eq!(Api::of_id(ids.start), Some(domain));
            assert_eq!(Api::of_id(ids.end - 1), Some(domain));
        }
        assert_eq!(Api::of_id(SPARE_OPS), None);
    }
}
