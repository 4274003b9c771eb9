//! Follows `hipMalloc` and `hipFree`, and reports the peak and what was never freed.
//!
//! ```text
//! cargo build --release -p allocation-tracker
//! hsatap record --no-trace --plugin target/release/liballocation_tracker.so -- ./program
//! ```

use std::collections::BTreeMap;
use std::sync::Mutex;

use hsatap_plugin::{Call, Domains, Host, Result};

struct Books {
    sizes: BTreeMap<u64, u64>,
    held: u64,
    peak: u64,
}

static BOOKS: Mutex<Books> = Mutex::new(Books {
    sizes: BTreeMap::new(),
    held: 0,
    peak: 0,
});

/// A free counts at its entry, before another thread can be given the same address.
fn follow(call: &Call) -> Option<()> {
    let (pointer, mut books) = (call.argument("ptr")?, BOOKS.lock().ok()?);
    if call.name() == "hipMalloc" {
        let size = call.argument("size")?.as_u64()?;
        books.sizes.insert(pointer.output?, size);
        books.held += size;
        books.peak = books.peak.max(books.held);
    } else if !call.is_exit() {
        books.held -= books.sizes.remove(&pointer.as_u64()?)?;
    }
    Some(())
}

fn start(host: Host) -> Result {
    let context = host.context();
    context.on_calls(Domains::HIP, &["hipMalloc", "hipFree"], |call| {
        _ = follow(call)
    })?;
    context.start()
}

fn finish() {
    let Ok(books) = BOOKS.lock() else { return };
    eprintln!("peak: {} bytes", books.peak);
    for (address, size) in &books.sizes {
        eprintln!("never freed: {size} bytes at {address:#x}");
    }
}

hsatap_plugin::plugin!(start, finish);
