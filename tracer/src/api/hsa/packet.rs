//! AQL packets: the 64-byte commands in a queue's ring.

use super::{PacketSignal, Runtime, Signal};
use crate::emit::work::OpenHipCall;
use crate::os::{bus, memory};

const TYPE_VENDOR: u8 = 0;
pub(super) const TYPE_INVALID: u8 = 1;
const TYPE_KERNEL: u8 = 2;
const TYPE_BARRIER_AND: u8 = 3;
const TYPE_BARRIER_OR: u8 = 5;

// The formats of AMD's vendor packets.
const FORMAT_PM4: u8 = 1;
const FORMAT_BARRIER_VALUE: u8 = 2;
const FORMAT_EXTENDED_KERNEL: u8 = 3;

/// Set in the header of a packet that waits for all earlier ones.
const BARRIER_BIT: u16 = 1 << 8;

#[derive(Debug, PartialEq, Eq)]
pub enum PacketKind {
    Kernel,
    /// A barrier, or a command of the runtime's.
    NoKernel,
    Unknown,
}

/// A copy of a packet that is on its way to a GPU. The fields are those of a kernel dispatch, and
/// every kind has its header and its signal in the same places.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Packet {
    header: u16,
    /// In a vendor packet, the format.
    setup: [u8; 2],
    workgroup: [u16; 3],
    reserved: u16,
    /// In the extended dispatch packet: the clusters on x, those on y and z, and the size of one.
    grid: [u32; 3],
    scratch: u32,
    lds: u32,
    kernel: u64,
    kernarg: u64,
    spare: u64,
    signal: u64,
}

/// What a dispatch packet of either form asks for.
#[derive(Debug, PartialEq, Eq)]
pub struct KernelLaunch {
    pub header: u16,
    /// In work-items.
    pub workgroup: [u16; 3],
    pub grid: [u32; 3],
    /// In workgroups. It is all zeroes in the plain packet.
    pub cluster: [u8; 3],
    pub scratch: u32,
    pub lds: u32,
    pub kernel_address: u64,
    pub kernarg: Kernarg,
}

impl KernelLaunch {
    #[inline]
    pub fn waits_for_earlier(&self) -> bool {
        self.header & BARRIER_BIT != 0
    }
}

/// The address of a packet's arguments, which may be in device memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kernarg(u64);

impl Kernarg {
    pub fn address(self) -> u64 {
        self.0
    }

    /// Appends the kernel's `len` bytes of arguments as words, if the host can read them.
    ///
    /// HIP writes arguments from the host, and keeps them at least until its call returns. Anyone
    /// else's may be out of the host's reach, and to ask takes a system call and a trip over the bus.
    pub fn copy(self, len: usize, open_call: Option<OpenHipCall>, words: &mut Vec<u64>) {
        let is_plausible = self.0 != 0 && self.0.is_multiple_of(8);
        if is_plausible && (open_call.is_some() || memory::can_read(self.0, len)) {
            // SAFETY: the address is aligned, and the bytes are HIP's or have just been found readable.
            unsafe { bus::copy_words(self.0, len, words) };
        }
    }
}

impl Packet {
    /// # Safety
    /// They must be a packet's that a GPU is about to get, so that its signal is live.
    #[inline]
    pub(super) unsafe fn from_words(words: [u64; 8]) -> Self {
        // SAFETY: the struct is 64 bytes of integers.
        unsafe { std::mem::transmute::<[u64; 8], Self>(words) }
    }

    #[inline]
    pub fn kind(&self) -> PacketKind {
        match (self.header as u8, self.setup[0]) {
            (TYPE_KERNEL, _) | (TYPE_VENDOR, FORMAT_EXTENDED_KERNEL) => PacketKind::Kernel,
            (TYPE_BARRIER_AND | TYPE_BARRIER_OR, _) => PacketKind::NoKernel,
            (TYPE_VENDOR, FORMAT_PM4 | FORMAT_BARRIER_VALUE) => PacketKind::NoKernel,
            _ => PacketKind::Unknown,
        }
    }

    /// Its type and format, for a message.
    pub fn describe_kind(&self) -> String {
        match self.header as u8 {
            TYPE_VENDOR => format!("vendor format {}", self.setup[0]),
            other => format!("type {other}"),
        }
    }

    /// The handle of its completion signal, or 0.
    #[inline]
    pub fn signal_handle(&self) -> u64 {
        self.signal
    }

    /// Only for a packet of the kind [`PacketKind::Kernel`].
    #[inline]
    pub fn signal(&self, runtime: Runtime) -> Option<Signal> {
        // SAFETY: the GPU is about to write to this signal, so it is live.
        (self.signal != 0).then(|| unsafe { Signal::from_handle(runtime, self.signal) })
    }

    pub fn set_signal(&mut self, signal: PacketSignal) {
        self.signal = signal.handle();
    }

    /// What it asks for, if it is a plain dispatch packet with no signal.
    #[inline(always)]
    pub fn plain_launch_without_signal(&self) -> Option<KernelLaunch> {
        (self.header as u8 == TYPE_KERNEL && self.signal == 0).then(|| self.launch())
    }

    /// Only for a packet of the kind [`PacketKind::Kernel`].
    #[inline(always)]
    pub fn launch(&self) -> KernelLaunch {
        let mut launch = KernelLaunch {
            header: self.header,
            workgroup: self.workgroup,
            grid: self.grid,
            cluster: [0; 3],
            scratch: self.scratch,
            lds: self.lds,
            kernel_address: self.kernel,
            kernarg: Kernarg(self.kernarg),
        };
        if self.header as u8 == TYPE_VENDOR {
            let [clusters_x, clusters_y_and_z, cluster_size] = self.grid;
            let clusters = [
                clusters_x,
                clusters_y_and_z & 0xffff,
                clusters_y_and_z >> 16,
            ];
            let [x, y, z, _hints] = cluster_size.to_le_bytes();
            launch.cluster = [x, y, z];
            launch.grid = std::array::from_fn(|axis| {
                let items = u32::from(launch.cluster[axis]) * u32::from(self.workgroup[axis]);
                clusters[axis].saturating_mul(items)
            });
        }
        launch
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packet(header: u16, format: u8, grid: [u32; 3]) -> Packet {
        Packet {
            header,
            setup: [format, 3],
            workgroup: [64, 2, 1],
            reserved: 0,
            grid,
            scratch: 0,
            lds: 0,
            kernel: 0,
            kernarg: 0,
            spare: 0,
            signal: 0,
        }
    }

    #[test]
    fn an_extended_grid_is_clusters_times_their_size_times_the_workgroup() {
        let extended = packet(
            BARRIER_BIT,
            FORMAT_EXTENDED_KERNEL,
            [3, 0x0007_0005, 0xff02_0104],
        );
        assert_eq!(extended.kind(), PacketKind::Kernel);
        assert_eq!(extended.launch().cluster, [4, 1, 2]);
        assert_eq!(extended.launch().grid, [3 * 4 * 64, 5 * 2, 7 * 2]);
    }

    #[test]
    fn a_plain_packet_of_three_dimensions_is_not_taken_for_an_extended_one() {
        let plain = packet(TYPE_KERNEL.into(), 3, [128, 4, 9]);
        assert_eq!(plain.launch().cluster, [0; 3]);
        assert_eq!(plain.launch().grid, [128, 4, 9]);
    }

    #[test]
    fn a_vendor_packet_of_a_later_format_is_unknown() {
        assert_eq!(
            packet(0, FORMAT_BARRIER_VALUE, [0; 3]).kind(),
            PacketKind::NoKernel
        );
        assert_eq!(packet(0, 77, [0; 3]).kind(), PacketKind::Unknown);
    }
}
