//! A GEMM's problem, and the figures that follow from it.

use crate::data_type::DataType;
use crate::name::Types;

/// The places of the matrices in [`Problem::strides`].
pub(super) const A: usize = 0;
pub(super) const B: usize = 1;
pub(super) const C: usize = 2;
pub(super) const D: usize = 3;

/// What a hipBLASLt kernel does besides the product.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Epilogue {
    /// The type of the bias vector, if there is one.
    pub bias: Option<DataType>,
    /// The activation's number, or 0.
    pub activation: u32,
    /// Whether A, B, C, D and alpha are scaled.
    pub scaled: [bool; 5],
    /// Whether it uses the auxiliary matrix.
    pub aux: bool,
}

impl Epilogue {
    /// The activation's name in `hipblaslt-bench`.
    pub fn activation_name(&self) -> Option<&'static str> {
        // After ROCm 7.2, ReLU's gradient became 9, and the numbers from there on went up by one.
        match self.activation {
            3 | 8 => Some("gelu"),
            5 | 9 => Some("relu"),
            6 => Some("sigmoid"),
            10 | 11 => Some("swish"),
            12 | 13 => Some("clamp"),
            _ => None,
        }
    }
}

/// D = alpha op(A) op(B) + beta C, on column-major matrices.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Problem {
    /// Rows of D.
    pub m: u32,
    /// Columns of D.
    pub n: u32,
    /// The length of each sum. rocBLAS does not pass it when alpha is 0.
    pub k: Option<u32>,
    /// How many products.
    pub batch: u32,
    /// `N`, `T` or `C` for A and for B.
    pub trans: [char; 2],
    /// The element types.
    pub types: Types,
    /// The leading dimension and batch stride of A, B, C and D, in elements.
    pub strides: [Option<[u32; 2]>; 4],
    /// Whether the batch is given as arrays of pointers.
    pub pointer_array: bool,
    /// Whether C is D.
    pub in_place: bool,
    /// What else is done.
    pub epilogue: Epilogue,
    /// Whether the largest magnitude in D is asked for too.
    pub has_amax: bool,
    /// The scalars are kept as bits, so that problems can be compared and hashed.
    pub(super) alpha_bits: [u64; 2],
    pub(super) beta_bits: [u64; 2],
    pub(super) activation_bits: [u64; 2],
}

impl Problem {
    /// A plain product of which only M, N, K and the batch count are known, and no strides.
    pub fn of_sizes([m, n, k]: [u32; 3], batch: u32, trans: [char; 2], types: Types) -> Self {
        Self {
            m,
            n,
            k: Some(k),
            batch,
            trans,
            types,
            strides: [None; 4],
            pointer_array: false,
            in_place: false,
            epilogue: Epilogue::default(),
            has_amax: false,
            alpha_bits: [1.0, 0.0].map(f64::to_bits),
            beta_bits: [0; 2],
            activation_bits: [0; 2],
        }
    }

    /// The real and imaginary parts of alpha.
    pub fn alpha(&self) -> [f64; 2] {
        self.alpha_bits.map(f64::from_bits)
    }

    /// The real and imaginary parts of beta.
    pub fn beta(&self) -> [f64; 2] {
        self.beta_bits.map(f64::from_bits)
    }

    /// The two arguments of its activation, such as the bounds of a clamp.
    pub fn activation_arguments(&self) -> [f64; 2] {
        self.activation_bits.map(f64::from_bits)
    }

    /// The leading dimension of A, B, C or D, counted from 0.
    pub fn leading(&self, matrix: usize) -> Option<u32> {
        self.strides[matrix].map(|[leading, _]| leading)
    }

    /// Arithmetic operations in one call.
    pub fn operations(&self) -> Option<f64> {
        let [m, n, k, batch] = self.sizes()?;
        // Each term of a sum takes a multiplication and an addition, or four of each if complex.
        let per_term = if self.types.a.is_complex() { 8.0 } else { 2.0 };
        Some(m * n * k * batch * per_term)
    }

    /// The bytes of one call if each matrix crosses the memory bus once.
    pub fn bytes(&self) -> Option<f64> {
        let [m, n, k, batch] = self.sizes()?;
        let element_bytes = |ty: DataType| f64::from(ty.bits) / 8.0;

        let a_bytes = m * k * element_bytes(self.types.a) * self.copies_of(A);
        let b_bytes = k * n * element_bytes(self.types.b) * self.copies_of(B);
        let d_bytes = m * n * element_bytes(self.types.d?) * batch;
        let c_bytes = if self.beta() == [0.0; 2] {
            0.0
        } else {
            d_bytes
        };
        Some(a_bytes + b_bytes + (c_bytes + d_bytes))
    }

    /// The share of the tiles' area that lies outside D.
    pub fn edge_waste(&self, [rows, columns, _]: [u32; 3]) -> f64 {
        let covered = |size: u32, tile: u32| f64::from(size.div_ceil(tile)) * f64::from(tile);
        let tiled_area = covered(self.m, rows) * covered(self.n, columns);
        1.0 - f64::from(self.m) * f64::from(self.n) / tiled_area
    }

    /// M, N, K and the batch count.
    fn sizes(&self) -> Option<[f64; 4]> {
        Some([self.m, self.n, self.k?, self.batch].map(f64::from))
    }

    /// How many different matrices of this operand a call reads. A batch stride of 0 repeats one.
    fn copies_of(&self, matrix: usize) -> f64 {
        match self.strides[matrix] {
            Some([_, 0]) if !self.pointer_array => 1.0,
            _ => self.batch.into(),
        }
    }

    /// Whether a library could have been asked for this. Arguments that were read with the wrong
    /// layout rarely pass.
    pub(super) fn is_plausible(&self) -> bool {
        let has_room = |matrix, rows| self.leading(matrix).is_none_or(|leading| leading >= rows);

        let k = self.k.unwrap_or(0);
        let a_rows = if self.trans[A] == 'N' { self.m } else { k };
        let b_rows = if self.trans[B] == 'N' { k } else { self.n };
        // With an empty sum A and B are never read, and their strides can be anything.
        let inputs_fit = k == 0 || has_room(A, a_rows) && has_room(B, b_rows);

        let is_empty = [self.m, self.n, self.batch].contains(&0);
        !is_empty && inputs_fit && has_room(C, self.m) && has_room(D, self.m)
    }
}
