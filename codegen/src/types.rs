//! Turns libclang's types into the model's.

use std::collections::BTreeMap;

use clang::{Entity, EntityKind, Type, TypeKind};
use hsatap_format::schema::Definition;

/// Collects the definitions of the types that it is asked to name.
#[derive(Default)]
pub struct Types {
    /// Every enum and struct met so far.
    pub definitions: BTreeMap<String, Definition>,
    /// The documentation of each enum constant. Only types are taken from it.
    pub constant_docs: BTreeMap<String, String>,
}

impl Types {
    /// The type of a parameter or result, keeping what a pointer points at.
    pub fn of_param(&mut self, ty: Type) -> String {
        let ty = ty.get_canonical_type();
        let Some(target) = ty.get_pointee_type().or_else(|| array_element(ty)) else {
            return self.of_value(ty, "");
        };
        let callable = matches!(
            target.get_kind(),
            TypeKind::FunctionPrototype | TypeKind::FunctionNoPrototype
        );
        if callable || target.get_kind() == TypeKind::Void || target.get_sizeof().is_err() {
            return "ptr".into();
        }
        let constant = target.is_const_qualified() || ty.get_display_name().starts_with("const ");
        let single = target.get_pointee_type().is_none() || target.is_const_qualified();
        format!(
            "{}{}*",
            if constant && single { "const " } else { "" },
            self.of_value(target, "")
        )
    }

    /// The type of a value. An anonymous struct or enum is called `fallback`.
    pub fn of_value(&mut self, ty: Type, fallback: &str) -> String {
        use TypeKind::{Bool, CharS, CharU, ConstantArray, Double, Enum, Float, Record, Void};
        let ty = ty.get_canonical_type();
        let size = ty.get_sizeof().unwrap_or(0) as u32;
        match ty.get_kind() {
            Void => "void".into(),
            Bool => "bool".into(),
            CharS | CharU => "char".into(),
            Float | Double => format!("f{}", size * 8),
            ConstantArray => match (ty.get_element_type(), ty.get_size()) {
                (Some(element), Some(n)) => format!("{}[{n}]", self.of_value(element, fallback)),
                _ => format!("u8[{size}]"),
            },
            Enum | Record => self.named(ty, size, fallback),
            _ if ty.get_pointee_type().is_some() => "ptr".into(),
            _ if ty.is_signed_integer() => format!("i{}", size * 8),
            _ if ty.is_integer() => format!("u{}", size * 8),
            _ => format!("u8[{size}]"),
        }
    }

    fn named(&mut self, ty: Type, size: u32, fallback: &str) -> String {
        let shown = ty.get_display_name();
        let name = match shown.rsplit([' ', ':']).next() {
            Some(name) if !shown.contains('(') => name.to_string(),
            _ => fallback.to_string(),
        };
        if self.definitions.contains_key(&name) {
            return name;
        }
        let Some(declaration) = ty.get_declaration() else {
            return format!("u8[{size}]");
        };
        let definition = if ty.get_kind() == TypeKind::Enum {
            Definition::Enum {
                size,
                values: self.constants(declaration),
            }
        } else {
            let fields = self.fields(ty, &name);
            if matches!(&fields[..], [(name, 0, ty)] if name == "handle" && ty == "u64") {
                return "handle".into();
            }
            Definition::Struct { size, fields }
        };
        self.definitions.insert(name.clone(), definition);
        name
    }

    pub fn constants(&mut self, declaration: Entity) -> Vec<(String, i64)> {
        let children = declaration
            .get_definition()
            .unwrap_or(declaration)
            .get_children();
        let constants = children
            .iter()
            .filter(|c| c.get_kind() == EntityKind::EnumConstantDecl);
        constants
            .filter_map(|constant| {
                let name = constant.get_name()?;
                if let Some(doc) = constant.get_comment() {
                    self.constant_docs.insert(name.clone(), doc);
                }
                Some((name, constant.get_enum_constant_value()?.0))
            })
            .collect()
    }

    fn fields(&mut self, ty: Type, owner: &str) -> Vec<(String, u32, String)> {
        let mut fields = Vec::new();
        for (index, field) in ty.get_fields().unwrap_or_default().into_iter().enumerate() {
            let name = field
                .get_name()
                .unwrap_or_else(|| format!("anonymous{index}"));
            let (Some(ty), Ok(bit)) = (field.get_type(), field.get_offset_of_field()) else {
                continue;
            };
            if !field.is_bit_field() {
                let ty = self.of_value(ty, &format!("{owner}.{name}"));
                fields.push((name, bit as u32 / 8, ty));
            }
        }
        fields
    }
}

fn array_element(ty: Type) -> Option<Type> {
    matches!(
        ty.get_kind(),
        TypeKind::ConstantArray | TypeKind::IncompleteArray
    )
    .then(|| ty.get_element_type())?
}

/// The C type that an attribute's documentation gives for its value.
pub fn documented_type(doc: &str) -> Option<String> {
    let words: Vec<&str> = doc.split_whitespace().filter(|word| *word != "*").collect();
    let text = words.join(" ").to_lowercase();
    let (_, rest) = text.split_once("type of this attribute is ")?;
    let fillers = ["a", "an", "nul-terminated", "null-terminated"];
    let mut words = rest.split(' ').filter(|word| !fillers.contains(word));
    let word = words
        .next()?
        .trim_start_matches([':', '@'])
        .trim_end_matches(['.', ',']);
    // "uint8_t array of ..." has a length that the sentence does not give as a number.
    (words.next() != Some("array")).then(|| word.to_string())
}
