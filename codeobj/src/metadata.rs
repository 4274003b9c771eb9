//! What the compiler says about each kernel, in code objects of version 3 to 6.

use serde::Deserialize;

use crate::Result;
use crate::elf::Elf;

/// The deepest nesting of a note. Real ones have five levels.
const DEPTH_LIMIT: usize = 32;

/// One kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Kernel {
    /// The name in the source language, mangled.
    #[serde(rename = ".name")]
    pub name: String,
    #[serde(rename = ".symbol")]
    descriptor_symbol: String,
    /// Bytes of arguments, hidden ones included.
    #[serde(rename = ".kernarg_segment_size")]
    pub kernarg_size: u32,
    /// Bytes of static LDS.
    #[serde(rename = ".group_segment_fixed_size")]
    pub lds: u32,
    /// Bytes of scratch for each work-item.
    #[serde(rename = ".private_segment_fixed_size")]
    pub scratch: u32,
    /// Vector registers.
    #[serde(rename = ".vgpr_count")]
    pub vgprs: Option<u32>,
    /// Scalar registers.
    #[serde(rename = ".sgpr_count")]
    pub sgprs: Option<u32>,
    /// Accumulation registers.
    #[serde(rename = ".agpr_count")]
    pub agprs: Option<u32>,
    /// Vector registers that are spilled.
    #[serde(rename = ".vgpr_spill_count")]
    pub vgpr_spills: u32,
    /// Scalar registers that are spilled.
    #[serde(rename = ".sgpr_spill_count")]
    pub sgpr_spills: u32,
    /// The arguments.
    #[serde(rename = ".args")]
    pub args: Vec<Argument>,
}

/// One argument of a kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Argument {
    /// Its name. Most compiled kernels have none.
    #[serde(rename = ".name")]
    pub name: Option<String>,
    /// Its offset among the arguments.
    #[serde(rename = ".offset")]
    pub offset: u32,
    /// Its size.
    #[serde(rename = ".size")]
    pub size: u32,
    /// Such as `by_value`, `global_buffer` or `hidden_block_count_x`.
    #[serde(rename = ".value_kind")]
    pub kind: String,
    /// Such as `f32`. Only assembly and old compilers give it.
    #[serde(rename = ".value_type")]
    pub value_type: Option<String>,
}

impl Kernel {
    /// The name under which it is loaded and launched, without `.kd`.
    pub fn symbol(&self) -> &str {
        let symbol = &self.descriptor_symbol;
        if symbol.is_empty() {
            &self.name
        } else {
            symbol.strip_suffix(".kd").unwrap_or(symbol)
        }
    }

    /// The arguments that the caller passes, as against those that the runtime adds.
    pub fn explicit_args(&self) -> impl Iterator<Item = &Argument> {
        self.args
            .iter()
            .filter(|arg| !arg.kind.starts_with("hidden_"))
    }
}

impl Argument {
    /// Its bytes among a launch's arguments, if they reach that far.
    pub fn bytes<'a>(&self, kernarg: &'a [u8]) -> Option<&'a [u8]> {
        kernarg
            .get(self.offset as usize..)?
            .get(..self.size as usize)
    }
}

/// The kernels in one note.
pub fn parse_note(bytes: &[u8]) -> std::result::Result<Vec<Kernel>, String> {
    #[derive(Deserialize)]
    struct Note {
        #[serde(rename = "amdhsa.kernels", default)]
        kernels: Vec<Kernel>,
    }
    let mut input = rmp_serde::Deserializer::from_read_ref(bytes);
    input.set_max_depth(DEPTH_LIMIT);
    Note::deserialize(&mut input)
        .map(|note| note.kernels)
        .map_err(|error| error.to_string())
}

/// The kernels in all the notes of a code object.
pub fn kernels(elf: &Elf) -> Result<Vec<Kernel>> {
    if !(3..=6).contains(&elf.version()) {
        let cause = format!("code object version {}; 3 to 6 are known", elf.version());
        return Err(elf.region().error(8, cause));
    }
    let mut kernels = Vec::new();
    elf.metadata_notes(|offset, bytes| {
        let malformed = |cause| {
            elf.region()
                .error(offset, format!("malformed metadata: {cause}"))
        };
        kernels.extend(parse_note(bytes).map_err(malformed)?);
        Ok(())
    })?;
    Ok(kernels)
}
