//! Follows `hipMalloc` and `hipFree`, and reports the peak and what was never freed.
//!
//! ```text
//! cargo build --release -p allocation-tracker
//! hsatap record --no-trace --plugin target/release/liballocation_tracker.so -- ./program
//! ```

use std::collections::BTreeMap;
use std::sync::Mutex;

use hsatap_plugin::{Call, Domains, Host, Result};

struct Allocations {
    /// The size of each live allocation, by its address.
    sizes: BTreeMap<u64, u64>,
    live_bytes: u64,
    peak_bytes: u64,
}

static ALLOCATIONS: Mutex<Allocations> = Mutex::new(Allocations {
    sizes: BTreeMap::new(),
    live_bytes: 0,
    peak_bytes: 0,
});

/// The address is an output, so it is there only at the exit of a call that succeeded.
fn on_malloc(call: &mut Call) {
    if let Some(address) = call.argument("ptr").and_then(|pointer| pointer.output)
        && let Some(size) = call.argument("size").and_then(|size| size.as_u64())
        && let Ok(mut allocations) = ALLOCATIONS.lock()
    {
        allocations.sizes.insert(address, size);
        allocations.live_bytes += size;
        allocations.peak_bytes = allocations.peak_bytes.max(allocations.live_bytes);
    }
}

/// A free counts at its entry, before another thread can be given the same address.
fn on_free(call: &mut Call) {
    if !call.is_exit()
        && let Some(address) = call.argument("ptr").and_then(|pointer| pointer.as_u64())
        && let Ok(mut allocations) = ALLOCATIONS.lock()
        && let Some(size) = allocations.sizes.remove(&address)
    {
        allocations.live_bytes -= size;
    }
}

fn start(host: Host) -> Result {
    let context = host.context();
    context.on_calls(Domains::HIP, &["hipMalloc"], on_malloc)?;
    context.on_calls(Domains::HIP, &["hipFree"], on_free)?;
    context.start()
}

fn finish() {
    let Ok(allocations) = ALLOCATIONS.lock() else {
        return;
    };
    eprintln!("peak: {} bytes", allocations.peak_bytes);
    for (address, size) in &allocations.sizes {
        eprintln!("never freed: {size} bytes at {address:#x}");
    }
}

hsatap_plugin::plugin!(start, finish);
