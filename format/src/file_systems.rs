//! Which file systems may hold the files that a process maps, by what `statfs` says of them.

const EXT4: u32 = 0xef53;
const XFS: u32 = 0x5846_5342;
const TMPFS: u32 = 0x0102_1994;
const RAMFS: u32 = 0x8584_58f6;
const OVERLAYFS: u32 = 0x794c_7630;
const BTRFS: u32 = 0x9123_683e;
const ZFS: u32 = 0x2fc1_2fc1;
const NFS: u32 = 0x6969;
const LUSTRE: u32 = 0x0bd0_0bd0;
const GPFS: u32 = 0x4750_4653;
const CEPH: u32 = 0x00c3_6400;
const FUSE: u32 = 0x6573_5546;

const SHARED_MEMORY_RESERVE: u64 = 1 << 30;

/// The name of a type of file system.
pub fn name_of(kind: u32) -> Option<&'static str> {
    Some(match kind {
        EXT4 => "ext4",
        XFS => "XFS",
        TMPFS => "tmpfs",
        RAMFS => "ramfs",
        OVERLAYFS => "overlayfs",
        BTRFS => "btrfs",
        ZFS => "ZFS",
        NFS => "NFS",
        LUSTRE => "Lustre",
        GPFS => "GPFS",
        CEPH => "CephFS",
        FUSE => "FUSE",
        _ => return None,
    })
}

/// Whether a store to allocated, mapped space can neither fault nor wait for a server.
///
/// That holds for the local file systems that overwrite in place. One that copies on write needs
/// new space for every page that is dirtied again, and raises `SIGBUS` if there is none.
pub fn is_safe_to_map(kind: u32, block_len: u64, inodes: u64) -> bool {
    match kind {
        EXT4 | XFS | TMPFS | RAMFS => true,
        // An overlay hides the type of what is under it, but passes its other figures on. btrfs
        // counts no inodes, and ZFS states its record size, 128 KiB, as the block size.
        OVERLAYFS => inodes != 0 && block_len <= 4096,
        _ => false,
    }
}

/// How much of a `/dev/shm` of this size is left free. The program needs it too, and Docker gives
/// it only 64 MB.
pub fn shared_memory_reserve(total_bytes: u64) -> u64 {
    SHARED_MEMORY_RESERVE.min(total_bytes / 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_local_file_systems_that_overwrite_in_place_are_mapped() {
        let cases = [
            ("ext4", EXT4, 4096, 1000, true),
            ("btrfs", BTRFS, 4096, 0, false),
            ("ZFS", ZFS, 128 << 10, 1000, false),
            ("NFS", NFS, 1 << 20, 1000, false),
            ("Lustre", LUSTRE, 4096, 1000, false),
            ("an overlay on ext4", OVERLAYFS, 4096, 1000, true),
            ("an overlay on btrfs", OVERLAYFS, 4096, 0, false),
            ("an overlay on ZFS", OVERLAYFS, 128 << 10, 1000, false),
        ];
        for (name, kind, block_len, inodes, expected) in cases {
            assert_eq!(is_safe_to_map(kind, block_len, inodes), expected, "{name}");
        }
    }
}
