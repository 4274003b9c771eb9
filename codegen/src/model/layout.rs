//! Where each argument lies in a call's struct. The C headers, the wrappers and the plugin host all
//! go by this one calculation.

use anyhow::{Context, Result};
use hsatap_format::schema::{Definition, Function, Schema, array_parts, size_of};

/// The bytes of a struct that one member takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    pub offset: u32,
    pub size: u32,
}

/// A type's size in bytes.
pub fn size(schema: &Schema, ty: &str) -> Result<u32> {
    size_of(ty, &schema.types).with_context(|| format!("{ty} has no size"))
}

/// A type's alignment in bytes, by the rules of x86-64.
pub fn alignment(schema: &Schema, ty: &str) -> u32 {
    if let Some((element, _)) = array_parts(ty) {
        return alignment(schema, element);
    }
    if let Some(Definition::Struct { fields, .. }) = schema.types.get(ty) {
        let alignments = fields.iter().map(|(_, _, ty)| alignment(schema, ty));
        return alignments.max().unwrap_or(1);
    }
    size_of(ty, &schema.types).unwrap_or(1).max(1)
}

/// Whether a type is a struct or a union.
pub fn is_struct(schema: &Schema, ty: &str) -> bool {
    matches!(schema.types.get(ty), Some(Definition::Struct { .. }))
}

/// The place of each parameter in a C struct of them all.
pub fn places(schema: &Schema, function: &Function) -> Result<Vec<Place>> {
    let mut places = Vec::new();
    let mut end = 0u32;
    for param in &function.params {
        let offset = end.next_multiple_of(alignment(schema, &param.ty));
        let size = size(schema, &param.ty)?;
        places.push(Place { offset, size });
        end = offset + size;
    }
    Ok(places)
}

#[cfg(test)]
mod tests {
    use hsatap_format::schema::Param;

    use super::*;

    #[test]
    fn a_struct_is_aligned_as_its_widest_field() {
        let mut schema = Schema::default();
        let fields = vec![("sizes".into(), 0, "u32[3]".into())];
        let dim3 = Definition::Struct { size: 12, fields };
        schema.types.insert("dim3".into(), dim3);

        let param = |ty: &str| Param {
            name: String::new(),
            ty: ty.into(),
            pointee: None,
        };
        let function = Function {
            op: 0,
            api: "hip".into(),
            name: "hipFoo".into(),
            result: "void".into(),
            params: ["bool", "dim3", "u16", "ptr"].map(param).into(),
        };

        let places = places(&schema, &function).unwrap();
        let offsets: Vec<u32> = places.iter().map(|place| place.offset).collect();
        assert_eq!(offsets, [0, 4, 16, 24]);
    }
}
