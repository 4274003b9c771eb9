//! Hosts plugins.
//!
//! | Module | Its job |
//! |---|---|
//! | `loading` | Opens, starts and finishes them |
//! | `table` | The functions of `include/hsatap.h` that they call |
//! | [`subscriptions`] | Who wants to hear of what |
//! | [`calls`], [`events`], [`buffers`] | The three ways in which they hear of it |
//! | `callbacks` | Their functions, as types that are safe to call |
//! | `arguments`, `signatures` | Lists and prints a call's arguments for them |

mod arguments;
pub mod buffers;
#[allow(unsafe_code)]
mod callbacks;
pub mod calls;
pub mod events;
#[allow(unsafe_code)]
mod loading;
mod signatures;
pub mod subscriptions;
#[allow(unsafe_code)]
mod table;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub use loading::{check, start};

use crate::os::Once;

static ARE_ACTIVE: AtomicBool = AtomicBool::new(false);
/// Reports the kernels and copies that have finished. A flush calls it first.
static COLLECT_FINISHED: Once<fn()> = Once::new();

/// Whether any plugin has been started.
#[inline]
pub fn are_active() -> bool {
    ARE_ACTIVE.load(Relaxed)
}

pub fn forget_after_fork() {
    calls::forget_after_fork();
    buffers::forget_after_fork();
    subscriptions::forget_after_fork();
}
