//! What only the helper kernels after a main one are told, above all C and D when K is split.
//!
//! The main kernel may then write partial sums to a workspace, which takes the place of C and D in
//! its arguments. Only the `PostGSU` kernel that follows it, and adds them up, is given the real ones.

use super::arguments::words_of;
use super::problem::{C, D};
use super::{Problem, Tuning};
use crate::data_type::DataType;
use crate::name::{Helper, Name};

/// The leading dimension and the batch stride of the two matrices.
struct OutputStrides {
    c: [u32; 2],
    d: [u32; 2],
}

impl Problem {
    /// Makes C and D unknown if the main kernel wrote to a workspace. `before` is the helper kernel
    /// that ran just before it.
    pub fn forget_workspace(&mut self, name: &Name, tuning: &Tuning, before: Option<Helper>) {
        let sums_in_one_kernel = name.parameter("GSUA") == Some("MBSK");
        let adds_straight_to_d = before == Some(Helper::BetaOnly);
        if tuning.split_k > 1 && !sums_in_one_kernel && !adds_straight_to_d {
            self.strides[C] = None;
            self.strides[D] = None;
            self.in_place = false;
        }
    }

    /// Takes the type of a bias gradient from the name of the kernel that sums it, such as
    /// `Dijk_HS_MT8x32_VW1_Reduction`. The main kernel is not told it.
    pub fn read_reduction(&mut self, symbol: &str) {
        let types = symbol.split('_').nth(1).unwrap_or_default();
        self.epilogue.bias = DataType::take_code(types).map(|(bias, _)| bias);
    }

    /// Takes C and D from the arguments of the kernel that sums the workspace.
    pub fn read_post_gsu(&mut self, symbol: &str, kernarg: &[u8]) {
        let words = words_of(kernarg);
        let Some(strides) = self.find_output_strides(symbol, &words) else {
            return;
        };
        self.strides[C] = Some(strides.c);
        self.strides[D] = Some(strides.d);

        // The pointers to D, the workspace and C come first, after the auxiliary matrix if any.
        let has_aux = symbol.contains("_Aux") || symbol.contains("_Grad");
        let pointer = |index: usize| words.chunks_exact(2).nth(usize::from(has_aux) + index);
        self.in_place = pointer(0) == pointer(2);
    }

    /// The arguments have no names, and vary with the kernel's features. But near their end are the
    /// strides of D, the workspace and C, perhaps one other word, and the sizes.
    fn find_output_strides(&self, symbol: &str, words: &[u32]) -> Option<OutputStrides> {
        // The other word is the stride of the bias, so the name tells which case to try first.
        let gaps = if symbol.contains("Bias") {
            [1, 0]
        } else {
            [0, 1]
        };

        for sizes_at in (0..words.len()).rev() {
            if !words[sizes_at..].starts_with(&[self.m, self.n, self.batch]) {
                continue;
            }
            for gap in gaps {
                let before_sizes = &words[..sizes_at.saturating_sub(gap)];
                if let Some(&[ldd, stride_d, leading, stride, ldc, stride_c]) =
                    before_sizes.last_chunk()
                    && self.is_workspace(leading, stride)
                    && ldd >= self.m
                    && ldc >= self.m
                {
                    return Some(OutputStrides {
                        c: [ldc, stride_c],
                        d: [ldd, stride_d],
                    });
                }
            }
        }
        None
    }

    /// A workspace has no padding.
    fn is_workspace(&self, leading: u32, batch_stride: u32) -> bool {
        leading == self.m && [0, self.m.wrapping_mul(self.n)].contains(&batch_stride)
    }
}
