//! Records HIP's fat binaries and modules, and which kernel or variable each host address and handle
//! stands for.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hsatap_codeobj::{Region, bundle};
use hsatap_format::entry::{Module, ModuleGone, Registered};

use crate::emit;
use crate::os::memory::{self, peek};
use crate::os::{clock, libraries};

/// A fat binary's wrapper is a magic number, a version and a pointer. With the first, that leads to
/// an offload bundle. With the second, it leads to metadata that names kpack archives.
const BUNDLE_WRAPPER_MAGIC: u32 = 0x4849_5046;
const KPACK_WRAPPER_MAGIC: u32 = 0x4b50_4948;
const WRAPPER_POINTER_OFFSET: u64 = 8;

/// Enough of a compressed bundle to unpack its header: one zstd block, and a little.
const COMPRESSED_START_LEN: usize = 132 << 10;
/// The step by which that is shortened where the image is smaller.
const COMPRESSED_START_STEP: usize = 512;

/// After an unload, an address can come to mean something else.
static UNLOADS: AtomicU64 = AtomicU64::new(0);

/// A library has registered its device code.
pub fn record_fat_binary(handle: u64, wrapper: u64) {
    let image = match peek(wrapper) as u32 {
        BUNDLE_WRAPPER_MAGIC | KPACK_WRAPPER_MAGIC => {
            peek(wrapper.wrapping_add(WRAPPER_POINTER_OFFSET))
        }
        _ => 0,
    };
    record_image(handle, image);
}

/// A module was loaded from memory. The handle is 0 if that failed.
pub fn record_image(handle: u64, image: u64) {
    let source = memory::Image(image);
    let region = Region::unbounded(&source);
    let mut module = Module {
        handle,
        time: clock::now(),
        targets: bundle::targets(region).unwrap_or_default(),
        ..Module::default()
    };
    if let Some(library) = libraries::holding(image as usize) {
        // The reader can unpack the image from the file, if it needs to.
        module.path = libraries::real_path(&library.path);
        module.file_address = image - library.bias;
    } else if handle == 0 && region.starts_with(bundle::COMPRESSED_MAGIC) {
        // The reader will want to say which targets the image had.
        let lengths = (1..=COMPRESSED_START_LEN).rev();
        let start = lengths
            .step_by(COMPRESSED_START_STEP)
            .find_map(|len| memory::copy(image, len));
        module.start = start.unwrap_or_default();
    }
    emit::entry(module);
}

/// A module was loaded from the file whose path is at this address.
pub fn record_file(handle: u64, path_address: u64) {
    emit::entry(Module {
        handle,
        time: clock::now(),
        path: libraries::real_path(&memory::name(path_address)),
        ..Module::default()
    });
}

pub fn record_unload(handle: u64) {
    UNLOADS.fetch_add(1, Relaxed);
    let time = clock::now();
    emit::entry_if_recording(ModuleGone { handle, time });
}

/// An address or a handle now stands for the symbol whose name is at `name_address`.
pub fn record_name(address: u64, module: u64, name_address: u64) {
    if address == 0 {
        return;
    }
    let symbol = memory::name(name_address);
    let mut hasher = DefaultHasher::new();
    (address, module, &symbol, UNLOADS.load(Relaxed)).hash(&mut hasher);
    let hash = hasher.finish();

    // A service may look a kernel up for every request, and the trace must not grow with that.
    static RECENT: RecentHashes = RecentHashes::new();
    if !RECENT.contains(hash) {
        emit::entry(Registered {
            address,
            module,
            time: clock::now(),
            symbol,
        });
        RECENT.insert(hash);
    }
}

/// A set that forgets its oldest members, and takes no lock.
struct RecentHashes([[AtomicU64; 4]; 1024]);

impl RecentHashes {
    const fn new() -> Self {
        Self([const { [const { AtomicU64::new(0) }; 4] }; 1024])
    }

    /// The places that a hash can be in, newest first.
    fn group(&self, hash: u64) -> &[AtomicU64] {
        &self.0[hash as usize % self.0.len()]
    }

    fn contains(&self, hash: u64) -> bool {
        self.group(hash)
            .iter()
            .any(|place| place.load(Relaxed) == hash)
    }

    fn insert(&self, hash: u64) {
        let mut moving = hash;
        for place in self.group(hash) {
            moving = place.swap(moving, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_hash_of_a_full_group_is_forgotten() {
        let recent = RecentHashes::new();
        let hashes = [1, 2, 3, 4, 5].map(|number| number * 1024 + 7);
        for hash in hashes {
            recent.insert(hash);
        }
        assert_eq!(
            hashes.map(|hash| recent.contains(hash)),
            [false, true, true, true, true]
        );
    }
}
