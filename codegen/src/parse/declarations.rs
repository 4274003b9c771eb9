//! An index of what a translation unit declares at its top level.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use clang::{Entity, EntityKind, EvaluationResult, TranslationUnit, Type};

use super::types::enum_constants;

/// The names and values of the constants of some enums, by the enum's name.
pub type Enums = BTreeMap<String, Vec<(String, i64)>>;

/// The top-level declarations of a translation unit, with those in the namespaces of our sources.
#[derive(Default)]
pub struct Declarations<'unit> {
    /// Functions by symbol.
    pub functions: BTreeMap<String, Entity<'unit>>,
    /// Structs, typedefs and constants, by name.
    pub named: BTreeMap<String, Entity<'unit>>,
    pub supplement: Supplement,
}

/// What a file in `supplements` adds to the headers. Each field comes from one namespace.
#[derive(Default)]
pub struct Supplement {
    /// `more_functions`: symbols to trace although the installed library lacks them.
    pub functions: Vec<String>,
    /// `more_slots`: for each table, the name and index of each further slot.
    slots: Enums,
    /// `more_constants`: for each enum, its further constants.
    pub constants: Enums,
}

impl Supplement {
    /// Appends the slots that the supplement adds to the table whose struct is named `table`.
    pub fn add_slots(&self, table: &str, slots: &mut Vec<String>) -> Result<()> {
        for (slot, index) in self.slots.get(table).into_iter().flatten() {
            ensure!(
                *index == slots.len() as i64,
                "the supplement's {slot} is not the next slot of {table}"
            );
            slots.push(slot.clone());
        }
        Ok(())
    }
}

impl<'unit> Declarations<'unit> {
    pub fn of(unit: &'unit TranslationUnit) -> Self {
        Self::within(unit.get_entity())
    }

    fn within(parent: Entity<'unit>) -> Self {
        let mut declarations = Self::default();
        declarations.add_children(parent);
        declarations
    }

    fn add_children(&mut self, parent: Entity<'unit>) {
        for child in parent.get_children() {
            match child.get_kind() {
                // Older versions of libclang show `extern "C"` as an unexposed declaration.
                EntityKind::LinkageSpec | EntityKind::UnexposedDecl => self.add_children(child),
                EntityKind::Namespace => self.add_namespace(child),
                EntityKind::FunctionDecl => {
                    if let Some(symbol) = child.get_mangled_name() {
                        self.functions.entry(symbol).or_insert(child);
                    }
                }
                EntityKind::StructDecl | EntityKind::TypedefDecl | EntityKind::VarDecl => {
                    if let Some(name) = child.get_name() {
                        self.named.insert(name, child);
                    }
                }
                _ => {}
            }
        }
    }

    /// Takes in the namespaces of our own sources and supplements, and skips any other.
    fn add_namespace(&mut self, namespace: Entity<'unit>) {
        match namespace.get_name().as_deref() {
            Some("undeclared" | "mangled") => self.add_children(namespace),
            Some("more_functions") => {
                let added = Self::within(namespace).functions;
                self.supplement.functions.extend(added.into_keys());
                self.add_children(namespace);
            }
            Some("more_slots") => self.supplement.slots.extend(enums_in(namespace)),
            Some("more_constants") => self.supplement.constants.extend(enums_in(namespace)),
            _ => {}
        }
    }

    /// The type of the struct, typedef or constant with this name.
    pub fn type_of(&self, name: &str) -> Option<Type<'unit>> {
        self.named.get(name)?.get_type()
    }

    pub fn is_typedef(&self, name: &str) -> bool {
        self.named
            .get(name)
            .is_some_and(|entity| entity.get_kind() == EntityKind::TypedefDecl)
    }

    /// The value of a `const int`.
    pub fn constant(&self, name: &str) -> Option<u32> {
        match self.named.get(name)?.evaluate()? {
            EvaluationResult::SignedInteger(value) => value.try_into().ok(),
            _ => None,
        }
    }
}

fn enums_in(namespace: Entity) -> Enums {
    let mut enums = Enums::new();
    for child in namespace.get_children() {
        let constants = enum_constants(child).into_iter();
        let pairs = constants.map(|constant| (constant.name, constant.value));
        enums.insert(child.get_name().unwrap_or_default(), pairs.collect());
    }
    enums
}
