//! The layouts of the packets of a compute queue, which HSA calls AQL packets.

use bytemuck::{Pod, Zeroable};

pub const PACKET_BYTES: u64 = 64;

// The types of packet, in the low byte of the header.
pub const VENDOR: u8 = 0;
pub const INVALID: u8 = 1;
pub const DISPATCH: u8 = 2;
pub const BARRIER_AND: u8 = 3;
pub const BARRIER_OR: u8 = 5;
/// The bit of the header that makes a packet wait for all those before it.
pub const BARRIER_BIT: u16 = 1 << 8;

// The formats of AMD's vendor packets, in the byte after the header.
pub const FORMAT_BARRIER_VALUE: u8 = 2;
pub const FORMAT_EXTENDED_DISPATCH: u8 = 3;

/// What every packet has.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Packet {
    pub header: u16,
    pub vendor_format: u8,
    reserved: [u8; 5],
    /// In an AND or an OR barrier, the handles of the signals to wait for.
    pub dependencies: [u64; 5],
    reserved_word: u64,
    pub completion_signal: u64,
}

impl Packet {
    pub fn kind(&self) -> u8 {
        self.header as u8
    }

    /// The kernel that it launches, if it is a dispatch of either kind.
    pub fn dispatch(self) -> Option<Dispatch> {
        match (self.kind(), self.vendor_format) {
            (DISPATCH, _) => Some(bytemuck::cast::<_, PlainDispatch>(self).into()),
            (VENDOR, FORMAT_EXTENDED_DISPATCH) => {
                Some(bytemuck::cast::<_, ExtendedDispatch>(self).into())
            }
            _ => None,
        }
    }
}

/// `hsa_kernel_dispatch_packet_t`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct PlainDispatch {
    pub header: u16,
    pub setup: u16,
    pub workgroup: [u16; 3],
    pub reserved: u16,
    pub grid: [u32; 3],
    pub scratch_bytes: u32,
    pub lds_bytes: u32,
    pub kernel_object: u64,
    pub kernarg: u64,
    pub reserved_word: u64,
    pub completion_signal: u64,
}

/// `hsa_amd_ext_kernel_dispatch_packet_t`, which gives its grid in clusters of workgroups.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct ExtendedDispatch {
    pub header: u16,
    pub vendor_format: u8,
    pub setup: u8,
    pub workgroup: [u16; 3],
    pub reserved: u16,
    pub clusters_x: u32,
    pub clusters_y: u16,
    pub clusters_z: u16,
    pub cluster: [u8; 3],
    pub hints: u8,
    pub scratch_bytes: u32,
    pub lds_bytes: u32,
    pub kernel_object: u64,
    pub kernarg: u64,
    pub dependency: u64,
    pub completion_signal: u64,
}

/// `hsa_amd_barrier_value_packet_t`, which waits until a signal's value meets a condition.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct BarrierValue {
    header: [u8; 8],
    pub signal: u64,
    value: i64,
    mask: i64,
    condition: u32,
    reserved: [u32; 7],
}

impl BarrierValue {
    pub fn is_met_by(&self, signal_value: i64) -> bool {
        const EQUAL: u32 = 0;
        const NOT_EQUAL: u32 = 1;
        const LESS: u32 = 2;

        let masked = signal_value & self.mask;
        match self.condition {
            EQUAL => masked == self.value,
            NOT_EQUAL => masked != self.value,
            LESS => masked < self.value,
            _ => masked >= self.value,
        }
    }
}

/// A launch of a kernel, from either kind of dispatch packet.
#[derive(Clone, Copy)]
pub struct Dispatch {
    pub header: u16,
    /// Its low two bits are the number of dimensions.
    pub setup: u16,
    /// In work-items.
    pub grid: [u64; 3],
    /// In work-items.
    pub workgroup: [u16; 3],
    /// In workgroups. Only an extended packet has one.
    pub cluster: Option<[u8; 3]>,
    pub scratch_bytes: u32,
    pub lds_bytes: u32,
    /// The address of the kernel's descriptor.
    pub kernel_object: u64,
    /// The address of the kernel's arguments.
    pub kernarg: u64,
    /// The handle of a signal that must be 0 before the kernel starts, or 0.
    pub dependency: u64,
}

impl Dispatch {
    pub fn dimensions(&self) -> usize {
        usize::from(self.setup & 3)
    }
}

impl From<PlainDispatch> for Dispatch {
    fn from(packet: PlainDispatch) -> Self {
        Self {
            header: packet.header,
            setup: packet.setup,
            grid: packet.grid.map(u64::from),
            workgroup: packet.workgroup,
            cluster: None,
            scratch_bytes: packet.scratch_bytes,
            lds_bytes: packet.lds_bytes,
            kernel_object: packet.kernel_object,
            kernarg: packet.kernarg,
            dependency: 0,
        }
    }
}

impl From<ExtendedDispatch> for Dispatch {
    fn from(packet: ExtendedDispatch) -> Self {
        let clusters: [u64; 3] = [
            packet.clusters_x.into(),
            packet.clusters_y.into(),
            packet.clusters_z.into(),
        ];
        let grid = std::array::from_fn(|axis| {
            clusters[axis] * u64::from(packet.cluster[axis]) * u64::from(packet.workgroup[axis])
        });
        Self {
            header: packet.header,
            setup: packet.setup.into(),
            grid,
            workgroup: packet.workgroup,
            cluster: Some(packet.cluster),
            scratch_bytes: packet.scratch_bytes,
            lds_bytes: packet.lds_bytes,
            kernel_object: packet.kernel_object,
            kernarg: packet.kernarg,
            dependency: packet.dependency,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_grid_of_an_extended_packet_is_clusters_times_workgroups_times_work_items() {
        let extended = ExtendedDispatch {
            vendor_format: FORMAT_EXTENDED_DISPATCH,
            setup: 3,
            workgroup: [256, 2, 1],
            clusters_x: 1 << 24,
            clusters_y: 5,
            clusters_z: 7,
            cluster: [4, 3, 1],
            ..ExtendedDispatch::zeroed()
        };

        let dispatch = bytemuck::cast::<_, Packet>(extended).dispatch().unwrap();

        assert_eq!(dispatch.grid, [1 << 34, 30, 7]);
        assert_eq!(dispatch.cluster, Some([4, 3, 1]));
        assert_eq!(dispatch.dimensions(), 3);
    }

    #[test]
    fn a_value_barrier_compares_the_masked_value() {
        let outcomes = |condition| {
            let barrier = BarrierValue {
                value: 2,
                mask: 0xf,
                condition,
                ..BarrierValue::zeroed()
            };
            [0x11, 0x12, 0x13].map(|value| barrier.is_met_by(value))
        };

        assert_eq!(outcomes(0), [false, true, false]);
        assert_eq!(outcomes(1), [true, false, true]);
        assert_eq!(outcomes(2), [true, false, false]);
        assert_eq!(outcomes(3), [false, true, true]);
    }
}
