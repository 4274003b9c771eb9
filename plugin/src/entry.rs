//! The function that hsatap looks for in a plugin, and the description that it returns.

use std::ffi::c_int;
use std::panic::catch_unwind;

use crate::{Host, Result, abi, catch_panic};

/// A plugin's functions for its start and for its end.
#[doc(hidden)]
pub struct Entry(pub fn(Host) -> Result, pub fn());

impl Entry {
    /// The description that `hsatap_configure` returns.
    pub const fn describe(&'static self) -> abi::Plugin {
        abi::Plugin {
            size: size_of::<abi::Plugin>() as u32,
            api_version: abi::API_VERSION,
            initialize: Some(initialize),
            finalize: Some(finalize),
            data: std::ptr::from_ref(self).cast_mut().cast(),
        }
    }
}

unsafe extern "C" fn initialize(api: *const abi::Api, entry: abi::Data) -> c_int {
    // SAFETY: the host's table lasts as long as the process.
    let api = unsafe { &*api };
    // SAFETY: the host hands back the data of the description, which is a static `Entry`.
    let Entry(start, _) = unsafe { &*entry.cast::<Entry>() };

    let has_started = matches!(catch_unwind(|| start(Host { api })), Ok(Ok(())));
    c_int::from(!has_started)
}

unsafe extern "C" fn finalize(entry: abi::Data) {
    // SAFETY: the host hands back the data of the description, which is a static `Entry`.
    let Entry(_, finish) = unsafe { &*entry.cast::<Entry>() };
    catch_panic(finish);
}

/// Makes the library a plugin. The first function is called when the process first meets ROCm, and
/// the second, if given, at a normal exit.
#[macro_export]
macro_rules! plugin {
    ($start:expr) => {
        $crate::plugin!($start, || {});
    };
    ($start:expr, $finish:expr) => {
        #[unsafe(no_mangle)]
        extern "C" fn hsatap_configure(_: u32) -> &'static $crate::abi::Plugin {
            static ENTRY: $crate::Entry = $crate::Entry($start, $finish);
            static PLUGIN: $crate::abi::Plugin = ENTRY.describe();
            &PLUGIN
        }
    };
}
