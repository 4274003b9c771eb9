//! The kinds of problem that kernels can be generated for.

use crate::blas::Blas;
use crate::data_type::{DataType, F16, I32, XF32};

/// A kind of problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind {
    /// `N`, `T` or `C` for A and for B.
    pub trans: [char; 2],
    /// The types of A and B in memory.
    pub stored: [DataType; 2],
    /// The types that they are multiplied in, apart from [`Self::is_xf32`].
    pub multiplied: [DataType; 2],
    /// Whether f32 inputs lose the end of their fractions.
    pub is_xf32: bool,
    pub output: DataType,
    /// The type of alpha and beta.
    pub compute: DataType,
    pub pointer_array: bool,
    pub features: Features,
}

/// What only hipBLASLt can ask of a kernel. A kernel with a feature also serves without it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Features {
    pub is_grouped: bool,
    pub is_gradient: bool,
    pub has_bias: bool,
    /// In a gradient with a bias, the matrix that is summed into it: `A`, `B` or `D`.
    pub summed: Option<char>,
    pub has_activation: bool,
    /// The type of the auxiliary matrix, which holds the values before the activation.
    pub aux: Option<DataType>,
    pub input_scales: Option<Scales>,
    pub scales_outputs: bool,
    pub has_alpha_vector: bool,
    /// Whether it also gives the largest magnitude in D.
    pub has_amax: bool,
}

/// How A and B are scaled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scales {
    Scalar,
    /// A by its rows, and B by its columns.
    Vector,
}

impl Kind {
    /// The transposes, as names spell them.
    pub fn operands(&self) -> String {
        let spelled = |trans: char, plain: &str, transposed: &str| match trans {
            'N' => plain.to_string(),
            'T' => transposed.to_string(),
            _ => format!("{transposed}C"),
        };
        let a = spelled(self.trans[0], "Ailk", "Alik");
        let b = spelled(self.trans[1], "Bljk", "Bjlk");
        format!("{a}_{b}")
    }

    /// The identifier by which a library looks its transposes up.
    pub fn operation(&self) -> String {
        format!("Contraction_l_{}_Cijk_Dijk", self.operands())
    }

    /// What Tensile calls high-precision accumulation.
    pub fn sums_wider(&self) -> bool {
        self.compute != self.multiplied[0]
    }

    /// The types of A and B in LDS.
    pub fn factors(&self) -> [DataType; 2] {
        if self.is_xf32 {
            [XF32; 2]
        } else {
            self.multiplied
        }
    }

    /// The type of the sums. Integers are summed exactly, whatever they are then scaled by.
    pub fn sum(&self) -> DataType {
        if self.multiplied[0].is_integer() {
            I32
        } else {
            self.compute
        }
    }

    /// What it has that a library cannot pass to a kernel, if anything.
    pub fn beyond(&self, caller: Blas) -> Option<&'static str> {
        let features = &self.features;
        let is_plain_pair = self.stored == self.multiplied && self.stored[0] == self.stored[1];
        let is_narrow = |ty: DataType| ty.bits == 8 && !ty.is_integer();
        let has_plain_output = [self.compute, self.stored[0]].contains(&self.output)
            && self.output.bits > 8
            && self.sum() == self.compute;
        let of_hipblaslt = [
            (features.has_bias, "a bias"),
            (features.has_activation, "an activation"),
            (features.is_grouped, "grouped problems"),
            (*features != Features::default(), "scales or an epilogue"),
            (!is_plain_pair, "mixed types"),
            (is_narrow(self.stored[0]), "FP8"),
            (!has_plain_output, "that type of output"),
        ];
        let of_rocblas = [
            (self.compute.is_complex(), "complex types"),
            (self.compute == F16, "sums in f16"),
            (self.pointer_array, "arrays of pointers"),
        ];
        let others: &[_] = match caller {
            Blas::Rocblas => &of_hipblaslt,
            Blas::Hipblaslt => &of_rocblas,
        };
        let (_, what) = others.iter().find(|(is_used, _)| *is_used)?;
        Some(what)
    }

    /// The words of a kernel's name between its operands and its tile.
    pub fn words(&self, caller: Blas) -> String {
        match caller {
            Blas::Rocblas => self.tensile_words(),
            Blas::Hipblaslt => self.lite_words(),
        }
    }

    fn tensile_words(&self) -> String {
        let mut words = self.stored[0].code.to_string();
        if self.sums_wider() {
            words += &format!("{}{}_BH", self.output.code, self.compute.code);
        } else if self.is_xf32 {
            words += "_MX_B";
        } else {
            words += "B";
        }
        if self.pointer_array {
            words += "_GB";
        }
        words
    }

    /// All types are spelled out, which TensileLite's own names do not always do.
    fn lite_words(&self) -> String {
        let features = &self.features;
        let [a, b] = self.multiplied.map(|ty| ty.code);
        let inputs = if a == b { a.into() } else { [a, b].concat() };
        let is_converted = self.stored != self.multiplied;
        let aux_role = if features.is_gradient { "Grad" } else { "Aux" };
        let word_if = |is_used: bool, word: &str| is_used.then(|| word.to_string());
        let words = [
            is_converted.then(|| self.stored.map(|ty| ty.code).concat()),
            Some(inputs + self.output.code + self.compute.code),
            word_if(self.is_xf32, "MX"),
            Some(if self.sums_wider() { "BH" } else { "B" }.into()),
            word_if(features.has_bias, "Bias"),
            features.summed.map(String::from),
            features.aux.map(|ty| format!("{aux_role}{}", ty.code)),
            word_if(features.has_amax, "AmaxD"),
            word_if(features.is_grouped, "GG"),
            word_if(features.has_activation, "HA"),
            word_if(features.input_scales == Some(Scales::Scalar), "SAB"),
            word_if(features.input_scales == Some(Scales::Vector), "SABV"),
            word_if(features.scales_outputs, "SCD"),
            word_if(features.has_alpha_vector, "SAV"),
            Some("UserArgs".into()),
        ];
        Vec::from_iter(words.into_iter().flatten()).join("_")
    }
}
