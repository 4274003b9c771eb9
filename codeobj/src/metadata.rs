//! What the compiler says about each kernel, in code objects of version 3 to 6.

use std::ops::RangeInclusive;

use serde::Deserialize;

use crate::elf::Elf;
use crate::{Result, message_pack};

/// The code object versions whose metadata is MessagePack.
const KNOWN_VERSIONS: RangeInclusive<u32> = 3..=6;
/// Where the ELF header has the code object version.
const VERSION_OFFSET: u64 = 8;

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

    let note: Note = message_pack::parse(bytes).map_err(|error| error.to_string())?;
    Ok(note.kernels)
}

/// The kernels in all the notes of a code object.
pub fn kernels(elf: &Elf) -> Result<Vec<Kernel>> {
    let region = elf.region();
    if !KNOWN_VERSIONS.contains(&elf.version()) {
        let cause = format!("code object version {}; 3 to 6 are known", elf.version());
        return Err(region.error(VERSION_OFFSET, cause));
    }

    let mut kernels = Vec::new();
    elf.metadata_notes(|offset, bytes| {
        let malformed = |cause| region.error(offset, format!("malformed metadata: {cause}"));
        kernels.extend(parse_note(bytes).map_err(malformed)?);
        Ok(())
    })?;
    Ok(kernels)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::samples;

    #[test]
    fn every_note_of_an_object_is_read() {
        let bytes = samples::code_object(samples::GFX942, &["first", "second"]);
        let source = &bytes[..];
        let elf = Elf::new(samples::region(&source)).unwrap();

        let kernels = kernels(&elf).unwrap();
        let symbols: Vec<&str> = kernels.iter().map(Kernel::symbol).collect();
        assert_eq!(symbols, ["first", "second"]);
    }

    #[test]
    fn hidden_arguments_are_not_the_callers() {
        let note = json!({"amdhsa.kernels": [{".name": "scale", ".args": [
            {".offset": 2, ".size": 2, ".value_kind": "by_value"},
            {".offset": 8, ".size": 4, ".value_kind": "hidden_block_count_x"},
        ]}]});
        let kernels = parse_note(&rmp_serde::to_vec(&note).unwrap()).unwrap();

        let explicit: Vec<&Argument> = kernels[0].explicit_args().collect();
        assert_eq!(explicit.len(), 1);
        assert_eq!(explicit[0].bytes(&[0, 1, 2, 3, 4]), Some(&[2, 3][..]));
        assert_eq!(explicit[0].bytes(&[0, 1, 2]), None);
    }

    #[test]
    fn deep_nesting_is_refused() {
        // A map with one key, whose value is a list in a list in a list...
        let mut note = b"\x81\xa1x".to_vec();
        note.extend([0x91; 1000]);
        assert_eq!(parse_note(&note).unwrap_err(), "depth limit exceeded");
    }
}
