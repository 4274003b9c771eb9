//! Launches for the unit tests, with the argument layouts of real kernels.

use hsatap_codeobj::metadata::{Argument, Kernel};

use super::{Problem, Tuning, decode};
use crate::name::Name;

pub const SGEMM: &str = "Cijk_Ailk_Bjlk_SB_MT64x32x8_SN";
pub const LITE_HGEMM: &str = "Cijk_Ailk_Bjlk_HHS_BH_Bias_UserArgs_MT64x32x8_SN";

/// The grid of the samples, whose D is two matrices of 100 x 90.
pub const WORKGROUPS: [u32; 3] = [2, 3, 2];
/// The leading dimension and batch stride of A, B, C and D.
pub const STRIDES: [[u32; 2]; 4] = [[101, 9001], [92, 9002], [103, 9303], [104, 9404]];

/// A kernel's metadata, and the bytes that a launch passes it.
#[derive(Default)]
pub struct Launch {
    pub metadata: Kernel,
    pub kernarg: Vec<u8>,
}

impl Launch {
    /// The arguments of an assembly kernel: 100 x 90 x 80, twice, with alpha 1.5 and beta 0.1.
    pub fn assembly() -> Self {
        Self::default()
            .with_pointers()
            .with_scalars()
            .with_strides_and_sizes()
    }

    /// Adds an argument.
    pub fn with(mut self, name: &str, value: &[u8]) -> Self {
        self.metadata.args.push(Argument {
            name: Some(name.into()),
            offset: self.kernarg.len() as u32,
            size: value.len() as u32,
            kind: "by_value".into(),
            value_type: None,
        });
        self.kernarg.extend(value);
        self
    }

    pub fn with_word(self, name: &str, value: u32) -> Self {
        self.with(name, &value.to_le_bytes())
    }

    pub fn with_pointer(mut self, name: &str, address: u64) -> Self {
        self = self.with(name, &address.to_le_bytes());
        self.metadata.args.last_mut().unwrap().kind = "global_buffer".into();
        self
    }

    pub fn with_pointers(self) -> Self {
        self.with_pointer("D", 0xd000)
            .with_pointer("C", 0xc000)
            .with_pointer("A", 0xa000)
            .with_pointer("B", 0xb000)
    }

    pub fn with_scalars(self) -> Self {
        self.with_word("alpha", 1.5f32.to_bits())
            .with_word("beta", 0.1f32.to_bits())
    }

    pub fn with_strides_and_sizes(mut self) -> Self {
        let [a, b, c, d] = STRIDES;
        for (matrix, [leading, batch_stride]) in [("D", d), ("C", c), ("A", a), ("B", b)] {
            self = self.with_word(&format!("stride{matrix}0"), leading);
            self = self.with_word(&format!("stride{matrix}1"), batch_stride);
        }
        self.with_sizes()
    }

    pub fn with_sizes(self) -> Self {
        self.with_word("SizesFree0", 100)
            .with_word("SizesFree1", 90)
            .with_word("SizesFree2", 2)
            .with_word("SizesSum0", 80)
    }

    /// Changes the first 32 bits of an argument.
    pub fn changed(mut self, name: &str, value: u32) -> Self {
        let mut arguments = self.metadata.args.iter();
        let argument = arguments.find(|argument| argument.name.as_deref() == Some(name));
        let offset = argument.unwrap().offset as usize;
        self.kernarg[offset..][..4].copy_from_slice(&value.to_le_bytes());
        self
    }

    /// The same arguments, as those of a kernel that was compiled from source.
    pub fn without_names(mut self) -> Self {
        for argument in &mut self.metadata.args {
            argument.name = None;
        }
        self
    }

    pub fn problem(&self, symbol: &str) -> Result<Problem, &'static str> {
        let name = Name::parse(symbol).unwrap();
        let (_, problem) = decode(&name, Some(&self.metadata), &self.kernarg, WORKGROUPS);
        problem
    }

    pub fn tuning(&self, symbol: &str) -> Tuning {
        let name = Name::parse(symbol).unwrap();
        let (tuning, _) = decode(&name, Some(&self.metadata), &self.kernarg, WORKGROUPS);
        tuning
    }
}
