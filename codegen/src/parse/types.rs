//! Turns libclang's types and functions into the model's.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use clang::{Entity, EntityKind, Type, TypeKind};
use hsatap_format::schema::Definition;

use crate::model::Declaration;

/// Gives types their names in the model, and collects the definitions of those that it has named.
#[derive(Default)]
pub struct Types {
    /// Every enum and struct met so far.
    pub definitions: BTreeMap<String, Definition>,
    /// The comment of each enum constant met so far. Only attributes' types are taken from these.
    pub constant_comments: BTreeMap<String, String>,
}

impl Types {
    /// The signature of a function, or of a typedef of a pointer to one.
    pub fn declaration(&mut self, api: &str, name: &str, entity: Entity) -> Result<Declaration> {
        let declared = entity.get_type().context("no type")?.get_canonical_type();
        let prototype = declared.get_pointee_type().unwrap_or(declared);
        ensure!(!prototype.is_variadic(), "{name} is variadic");

        // The prototype has the canonical types. The names and spellings are on the children.
        let mut written = entity.get_children();
        written.retain(|child| child.get_kind() == EntityKind::ParmDecl);

        let mut params = Vec::new();
        let mut spellings = Vec::new();
        let param_types = prototype.get_argument_types().unwrap_or_default();
        for (index, ty) in param_types.into_iter().enumerate() {
            let param = written.get(index);
            let name = param.and_then(Entity::get_name);
            let name = name.unwrap_or_else(|| format!("arg{index}"));
            params.push((name, self.param_type(ty)));

            let spelled = param.and_then(Entity::get_type).unwrap_or(ty);
            spellings.push(spelled.get_display_name());
        }

        let result = prototype.get_result_type().context("no result type")?;
        let spelled = entity.get_result_type().unwrap_or(result);
        spellings.push(spelled.get_display_name());

        Ok(Declaration {
            api: api.into(),
            name: name.into(),
            result: self.param_type(result),
            params,
            spellings,
        })
    }

    /// The type of a parameter or result, which keeps what a pointer points at.
    fn param_type(&mut self, ty: Type) -> String {
        let ty = ty.get_canonical_type();
        let Some(target) = ty.get_pointee_type().or_else(|| array_element(ty)) else {
            return self.value_type(ty, "");
        };

        let has_no_value = matches!(
            target.get_kind(),
            TypeKind::FunctionPrototype | TypeKind::FunctionNoPrototype | TypeKind::Void
        );
        if has_no_value || target.get_sizeof().is_err() {
            return "ptr".into();
        }

        // libclang puts the `const` of an array's elements on the array, where only the spelling
        // shows it. But in `const char**`, the pointer that is pointed at can be written.
        let is_spelled_const = ty.get_display_name().starts_with("const ");
        let is_input = target.is_const_qualified()
            || (is_spelled_const && target.get_pointee_type().is_none());
        let qualifier = if is_input { "const " } else { "" };
        format!("{qualifier}{}*", self.value_type(target, ""))
    }

    /// The type of a value. An anonymous struct or enum is given `fallback_name`.
    pub fn value_type(&mut self, ty: Type, fallback_name: &str) -> String {
        let ty = ty.get_canonical_type();
        let size = ty.get_sizeof().unwrap_or(0) as u32;
        let bits = 8 * size;

        match ty.get_kind() {
            TypeKind::Void => "void".into(),
            TypeKind::Bool => "bool".into(),
            TypeKind::CharS | TypeKind::CharU => "char".into(),
            TypeKind::Float | TypeKind::Double => format!("f{bits}"),
            TypeKind::ConstantArray => match ty.get_element_type().zip(ty.get_size()) {
                Some((element, count)) => {
                    format!("{}[{count}]", self.value_type(element, fallback_name))
                }
                None => raw_bytes(size),
            },
            TypeKind::Enum | TypeKind::Record => self.named_type(ty, size, fallback_name),
            _ if ty.get_pointee_type().is_some() => "ptr".into(),
            _ if ty.is_signed_integer() => format!("i{bits}"),
            _ if ty.is_integer() => format!("u{bits}"),
            _ => raw_bytes(size),
        }
    }

    fn named_type(&mut self, ty: Type, size: u32, fallback_name: &str) -> String {
        // An anonymous type is shown as `(unnamed struct at FILE:LINE)`.
        let shown = ty.get_display_name();
        let name = match shown.rsplit([' ', ':']).next() {
            Some(name) if !shown.contains('(') => name.to_string(),
            _ => fallback_name.to_string(),
        };
        if self.definitions.contains_key(&name) {
            return name;
        }
        let Some(declaration) = ty.get_declaration() else {
            return raw_bytes(size);
        };

        let definition = if ty.get_kind() == TypeKind::Enum {
            let values = self.enum_values(declaration);
            Definition::Enum { size, values }
        } else {
            let fields = self.fields(ty, &name);
            if is_handle(&fields) {
                return "handle".into();
            }
            Definition::Struct { size, fields }
        };
        self.definitions.insert(name.clone(), definition);
        name
    }

    fn enum_values(&mut self, declaration: Entity) -> Vec<(String, i64)> {
        let mut values = Vec::new();
        for constant in enum_constants(declaration) {
            if let Some(comment) = constant.comment {
                self.constant_comments
                    .insert(constant.name.clone(), comment);
            }
            values.push((constant.name, constant.value));
        }
        values
    }

    /// A struct's fields as the schema has them. Bit fields are left out.
    fn fields(&mut self, ty: Type, struct_name: &str) -> Vec<(String, u32, String)> {
        let mut fields = Vec::new();
        for (index, field) in ty.get_fields().unwrap_or_default().iter().enumerate() {
            if let Some(field_type) = field.get_type()
                && let Ok(bit_offset) = field.get_offset_of_field()
                && !field.is_bit_field()
            {
                let name = field.get_name();
                let name = name.unwrap_or_else(|| format!("anonymous{index}"));
                let field_type = self.value_type(field_type, &format!("{struct_name}.{name}"));
                fields.push((name, bit_offset as u32 / 8, field_type));
            }
        }
        fields
    }
}

/// One constant of an enum.
pub struct Constant {
    pub name: String,
    pub value: i64,
    comment: Option<String>,
}

/// The constants of an enum, in the header's order.
pub fn enum_constants(declaration: Entity) -> Vec<Constant> {
    let definition = declaration.get_definition().unwrap_or(declaration);
    let mut constants = Vec::new();
    for child in definition.get_children() {
        if child.get_kind() == EntityKind::EnumConstantDecl
            && let Some(name) = child.get_name()
            && let Some((value, _)) = child.get_enum_constant_value()
        {
            constants.push(Constant {
                name,
                value,
                comment: child.get_comment(),
            });
        }
    }
    constants
}

/// Whether a struct is one of HSA's handles, which have only a `uint64_t handle`.
fn is_handle(fields: &[(String, u32, String)]) -> bool {
    matches!(fields, [(name, 0, ty)] if name == "handle" && ty == "u64")
}

/// The type of a value of which only the size is known.
fn raw_bytes(size: u32) -> String {
    format!("u8[{size}]")
}

fn array_element(ty: Type) -> Option<Type> {
    match ty.get_kind() {
        TypeKind::ConstantArray | TypeKind::IncompleteArray => ty.get_element_type(),
        _ => None,
    }
}
