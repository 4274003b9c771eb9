//! Reads a GEMM's problem from the arguments of its kernels.

use hsatap_codeobj::metadata::{Argument, Kernel};

use crate::data_type::DataType;
use crate::name::{Helper, Name, Types};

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
        [
            (3, "gelu"),
            (8, "gelu"),
            (5, "relu"),
            (6, "sigmoid"),
            (10, "swish"),
            (11, "swish"),
            (12, "clamp"),
        ]
        .into_iter()
        .find_map(|(number, name)| (number == self.activation).then_some(name))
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
    /// The bits of the real and imaginary parts of alpha and beta.
    scalars: [[u64; 2]; 2],
}

/// How a kernel was told to go about a problem.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tuning {
    /// Whether it is TensileLite's, and so hipBLASLt's.
    pub lite: bool,
    /// How many ways K is split.
    pub split_k: u32,
    /// The order of tiles, where that is an argument.
    pub mapping: Option<i32>,
    /// The stagger, where that is an argument.
    pub stagger: Option<u32>,
}

impl Problem {
    /// The real and imaginary parts of alpha.
    pub fn alpha(&self) -> [f64; 2] {
        self.scalars[0].map(f64::from_bits)
    }

    /// Those of beta.
    pub fn beta(&self) -> [f64; 2] {
        self.scalars[1].map(f64::from_bits)
    }

    /// The leading dimension of A, B, C or D, counted from 0.
    pub fn leading(&self, matrix: usize) -> Option<u32> {
        self.strides[matrix].map(|strides| strides[0])
    }

    /// Arithmetic operations in one call.
    pub fn operations(&self) -> Option<f64> {
        let each = if self.types.a.is_complex() { 8.0 } else { 2.0 };
        Some(
            [self.m, self.n, self.k?, self.batch]
                .into_iter()
                .map(f64::from)
                .product::<f64>()
                * each,
        )
    }

    /// The bytes of one call if each matrix crosses the memory bus once.
    pub fn bytes(&self) -> Option<f64> {
        let [m, n, k, batch] = [self.m, self.n, self.k?, self.batch].map(f64::from);
        let [a, b, d] =
            [self.types.a, self.types.b, self.types.d?].map(|ty| f64::from(ty.bits) / 8.0);
        let copies = |matrix: usize| {
            if !self.pointer_array && self.strides[matrix].is_some_and(|s| s[1] == 0) {
                1.0
            } else {
                batch
            }
        };
        let passes = if self.beta() == [0.0; 2] { 1.0 } else { 2.0 };
        Some(m * k * a * copies(0) + k * n * b * copies(1) + m * n * d * passes * batch)
    }

    /// The share of the tiles' area that lies outside D.
    pub fn edge_waste(&self, [rows, columns, _]: [u32; 3]) -> f64 {
        let covered = |size: u32, tile: u32| f64::from(size.div_ceil(tile)) * f64::from(tile);
        1.0 - f64::from(self.m) * f64::from(self.n)
            / (covered(self.m, rows) * covered(self.n, columns))
    }

    fn is_plausible(&self) -> bool {
        let k = self.k.unwrap_or(0);
        let rows = [
            if self.trans[0] == 'N' { self.m } else { k },
            if self.trans[1] == 'N' { k } else { self.n },
            self.m,
            self.m,
        ];
        let fits = |matrix: usize| {
            matrix < 2 && k == 0
                || self
                    .leading(matrix)
                    .is_none_or(|leading| leading >= rows[matrix])
        };
        ![self.m, self.n, self.batch].contains(&0) && (0..4).all(fits)
    }

    /// With split-K, the main kernel may write to a workspace. The caller's C and D are then known
    /// only to the kernel that sums it.
    pub fn forget_workspace(&mut self, name: &Name, tuning: &Tuning, before: Option<Helper>) {
        if tuning.split_k > 1
            && name.parameter("GSUA") != Some("MBSK")
            && before != Some(Helper::BetaOnly)
        {
            (self.strides[2], self.strides[3], self.in_place) = (None, None, false);
        }
    }

    /// Takes C and D from the arguments of the kernel that sums the workspace. They have no names
    /// and vary with its features, but end with the strides of D, the workspace and C, and the sizes.
    pub fn read_post_gsu(&mut self, symbol: &str, kernarg: &[u8]) {
        let words: Vec<u32> = kernarg
            .as_chunks()
            .0
            .iter()
            .map(|word| u32::from_le_bytes(*word))
            .collect();
        let gaps = if symbol.contains("Bias") {
            [1, 0]
        } else {
            [0, 1]
        };
        let sizes = (0..words.len())
            .rev()
            .filter(|at| words[*at..].starts_with(&[self.m, self.n, self.batch]));
        let found = sizes
            .flat_map(|at| gaps.map(|gap| (at, gap)))
            .find_map(|(at, gap)| {
                let &[ldd, stride_d, leading, stride, ldc, stride_c] =
                    words[at.checked_sub(6 + gap)?..].first_chunk()?;
                let is_workspace =
                    leading == self.m && [0, self.m.wrapping_mul(self.n)].contains(&stride);
                (is_workspace && ldd >= self.m && ldc >= self.m)
                    .then_some([[ldc, stride_c], [ldd, stride_d]])
            });
        if let Some([c, d]) = found {
            let first = if symbol.contains("_Aux") || symbol.contains("_Grad") {
                2
            } else {
                0
            };
            let in_place = words.get(first..first + 2) == words.get(first + 4..first + 6);
            (self.strides[2], self.strides[3], self.in_place) = (Some(c), Some(d), in_place);
        }
    }
}

/// A launch's arguments, as the metadata lays them out.
struct Arguments<'a> {
    all: Vec<&'a Argument>,
    bytes: &'a [u8],
    /// How many bytes too far the metadata puts everything.
    error: u32,
}

impl Arguments<'_> {
    fn of(&self, arg: &Argument) -> Option<&[u8]> {
        self.bytes
            .get(arg.offset.checked_sub(self.error)? as usize..)?
            .get(..arg.size as usize)
    }

    fn named(&self, name: &str) -> Option<&[u8]> {
        self.of(self.all.iter().find(|arg| {
            arg.name
                .as_deref()
                .is_some_and(|own| own.eq_ignore_ascii_case(name))
        })?)
    }

    fn word(&self, name: &str) -> Option<u32> {
        Some(u32::from_le_bytes(*self.named(name)?.first_chunk()?))
    }

    /// The words of one array, or of its numbered elements.
    fn words(&self, whole: &str, element: &str) -> Vec<u32> {
        let elements = || {
            (0..3)
                .map_while(|place| self.word(&format!("{element}{place}")))
                .collect()
        };
        self.named(whole).map_or_else(elements, |bytes| {
            bytes
                .as_chunks()
                .0
                .iter()
                .map(|word| u32::from_le_bytes(*word))
                .collect()
        })
    }

    fn is_set(&self, name: &str) -> bool {
        self.named(name)
            .is_some_and(|bytes| bytes.iter().any(|byte| *byte != 0))
    }
}

/// The values that every layout has.
struct Fields<'a> {
    sizes: [u32; 4],
    /// Of A, B, C and D.
    strides: [[u32; 2]; 4],
    scalars: [&'a [u8]; 2],
    in_place: bool,
}

fn by_name<'a>(args: &'a Arguments) -> Option<Fields<'a>> {
    let sizes = [
        args.words("SizesFree", "SizesFree"),
        args.words("SizesSum", "SizesSum"),
    ]
    .concat()
    .try_into()
    .ok()?;
    // A kernel with explicit first strides has three words, of which the last two matter.
    let [a, b, c, d] = ["A", "B", "C", "D"].map(|m| {
        args.words(&format!("Strides{m}"), &format!("stride{m}"))
            .last_chunk()
            .copied()
    });
    let address = |matrix: &str| {
        args.named(&format!("Address{matrix}"))
            .or_else(|| args.named(matrix))
    };
    let scalars = [args.named("alpha")?, args.named("beta").unwrap_or(&[0; 16])];
    Some(Fields {
        sizes,
        strides: [a?, b?, c?, d?],
        scalars,
        in_place: address("C") == address("D"),
    })
}

fn by_position<'a>(args: &'a Arguments, name: &Name) -> Option<Fields<'a>> {
    // Old source kernels start with the lengths of the tensors.
    let rest = args
        .all
        .iter()
        .skip_while(|arg| arg.kind != "global_buffer");
    let all: Vec<&[u8]> = rest.map_while(|arg| args.of(arg)).collect();
    let (&[d, c, _, _], rest) = all.split_first_chunk()?;
    let has_offsets = name.has("GB") && rest.iter().take(4).all(|arg| arg.len() == 8);
    let (&scalars, rest) = rest
        .get(if has_offsets { 4 } else { 0 }..)?
        .split_first_chunk()?;
    let mut words = rest
        .iter()
        .map_while(|arg| Some(u32::from_le_bytes((*arg).try_into().ok()?)));
    let (first_cd, first_ab) = (
        name.flags.contains("Ic"),
        name.flags.replace("Ic", "").contains('I'),
    );
    let mut pair = |has_first: bool| Some([words.nth(has_first.into())?, words.next()?]);
    let [stride_d, stride_c, stride_a, stride_b] = [
        pair(first_cd)?,
        pair(first_cd)?,
        pair(first_ab)?,
        pair(first_ab)?,
    ];
    let sizes = words.take(4).collect::<Vec<_>>().try_into().ok()?;
    Some(Fields {
        sizes,
        strides: [stride_a, stride_b, stride_c, stride_d],
        scalars,
        in_place: c == d,
    })
}

fn problem_in(args: &Arguments, name: &Name) -> Option<Problem> {
    let is_named = args.all.iter().any(|arg| {
        arg.name
            .as_deref()
            .is_some_and(|name| name.starts_with("SizesSum"))
    });
    let Fields {
        sizes: [m, n, batch, k],
        strides,
        scalars,
        in_place,
    } = if is_named {
        by_name(args)
    } else {
        by_position(args, name)
    }?;
    // Old `HB` kernels that sum in f32 still take f16 scalars, of which a word holds two.
    let [alpha, beta] = scalars.map(|bytes| {
        name.types
            .compute
            .read(bytes)
            .or_else(|| name.types.a.read(bytes))
    });
    let epilogue = Epilogue {
        bias: args
            .word("biasType")
            .filter(|_| args.is_set("bias"))
            .and_then(|number| DataType::from_number(number.into())),
        activation: args.word("activationType").unwrap_or(0),
        scaled: ["A", "B", "C", "D", "AlphaVec"]
            .map(|what| args.is_set(&format!("AddressScale{what}"))),
        aux: args.is_set("E"),
    };
    let (k, scalars) = (
        (k != 0 || alpha? != [0.0; 2]).then_some(k),
        [alpha?, beta?].map(|parts| parts.map(f64::to_bits)),
    );
    let (trans, types, pointer_array) = (name.trans, name.types, name.has("GB"));
    Some(Problem {
        m,
        n,
        k,
        batch,
        trans,
        types,
        strides: strides.map(Some),
        pointer_array,
        in_place,
        epilogue,
        scalars,
    })
}

fn tuning_in(args: &Arguments, name: &Name) -> Tuning {
    let fixed = Tuning {
        lite: name.has("UserArgs") || args.named("Gemm info").is_some(),
        split_k: name.number("GSU").unwrap_or(1),
        ..Tuning::default()
    };
    match (
        args.word("kernel info0"),
        args.word("kernel info1"),
        args.word("kernel info")
            .or_else(|| args.word("internalArgs")),
    ) {
        (Some(first), Some(second), _) => Tuning {
            lite: true,
            split_k: first & 0x3fff,
            mapping: Some((second as i16).into()),
            stagger: Some(first >> 16 & 0xff),
        },
        (.., Some(only)) => Tuning {
            lite: true,
            split_k: only & 0xff,
            mapping: Some((only >> 8 & 0xff) as i32),
            stagger: None,
        },
        _ => fixed,
    }
}

/// Reads the launch of a main kernel. The problem is an error, with the reason, if it is unknown.
pub fn decode(
    name: &Name,
    metadata: Option<&Kernel>,
    kernarg: &[u8],
    workgroups: [u32; 3],
) -> (Tuning, Result<Problem, &'static str>) {
    let mut args = Arguments {
        all: metadata
            .into_iter()
            .flat_map(Kernel::explicit_args)
            .collect(),
        bytes: kernarg,
        error: 0,
    };
    let mut tuning = tuning_in(&args, name);
    tuning.split_k = tuning.split_k.max(1);
    let problem = match () {
        () if kernarg.is_empty() => Err("the kernel's arguments were not recorded"),
        () if metadata.is_none() => Err("the code object has no metadata for the kernel"),
        () if args.word("Gemm info").is_some_and(|info| info >> 30 != 0) => {
            Err("a grouped GEMM keeps its sizes in device memory")
        }
        () => {
            // Some kernels declare a first argument that newer hosts no longer pass. The grid tells.
            let doubtful = args.named("sizeC").is_some();
            let covers = |p: &Problem| {
                name.tile.is_some_and(|tile| {
                    p.m.div_ceil(tile[0]) == workgroups[0] && p.batch == workgroups[2]
                })
            };
            let mut found = problem_in(&args, name).filter(Problem::is_plausible);
            if doubtful && !found.as_ref().is_some_and(covers) {
                args.error = 8;
                found = problem_in(&args, name)
                    .filter(|p| p.is_plausible() && covers(p))
                    .or(found.filter(|_| name.number("PK") > Some(0)));
            }
            found.ok_or("the kernel's arguments have a layout that is not known")
        }
    };
    (tuning, problem)
}
