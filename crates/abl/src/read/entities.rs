//! `ENTITIES`, and the fields that refer to one.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::Reader;
use super::gather::{ANSWERABLE_KINDS, KINDS, options};
use super::keys::Entries;
use crate::index::NameKind;
use crate::program::Field;
use crate::reference;
use crate::syntax::Node;

impl Reader<'_> {
    pub(super) fn entity_for(&mut self, entries: &Entries) -> Option<Field> {
        let node = entries.get("entity_ref")?;
        let name = self.word(node);
        let retyped = entries.get("type").filter(|kind| !kind.value().eq_ignore_ascii_case("string"));
        if let Some(conflict) = entries.get("options").or(retyped) {
            self.error("GATHER_ENTITY_REF_CONFLICT", conflict.span(), "the entity already gives the type and options")
                .help("remove this line");
        }
        let entity = self.copy_of(|reader| &reader.entities, name, node.value_span());
        if entity.is_none() {
            self.diagnostics
                .error(
                    "GATHER_ENTITY_REF_UNRESOLVED",
                    node.value_span(),
                    format!("there is no entity `{name}` in this agent"),
                )
                .suggest(name, self.entities.keys().map(String::as_str));
        }
        entity
    }

    pub(super) fn entities(&mut self, node: Node) {
        for entry in self.named(node) {
            let entries = self.block(entry, &reference::ENTITY_KEYS);
            let mut entity =
                Field { required: true, options: options(self.strings(entries.get("values"))), ..Field::default() };
            if let Some(node) = entries.get("type") {
                let word = self.word(node);
                match KINDS[..ANSWERABLE_KINDS].iter().find(|(name, _)| name.eq_ignore_ascii_case(word)) {
                    Some((_, kind)) => entity.kind = *kind,
                    None => {
                        _ = self.warning(
                            "W172",
                            node.value_span(),
                            format!("`{word}` is not a type, so the entity is a string"),
                        )
                    }
                }
            }
            let synonyms = entries.get("synonyms").map(|node| self.named(node)).unwrap_or_default();
            let mut synonyms: IndexMap<&str, Vec<String>> =
                synonyms.into_iter().map(|node| (node.name(), self.strings(Some(node)))).collect();
            let listed: HashSet<String> = entity.options.iter().map(|option| option.value.clone()).collect();
            entity.options.extend(options(
                synonyms.keys().filter(|value| !listed.contains(**value)).map(|value| value.to_string()),
            ));
            for option in &mut entity.options {
                option.synonyms = synonyms.swap_remove(&*option.value).unwrap_or_default();
            }
            if let Some(node) = entries.get("pattern") {
                let source = self.text(node);
                entity.extraction = self.pattern(source, node.value_span()).map(|pattern| (pattern, 0));
            }
            entity.description = entries.get("description").map(|node| self.text(node).into());
            entity.hints = self.strings(entries.get("extraction_hints"));
            entity.hints.extend(entries.get("validation").map(|node| self.text(node).to_owned()));
            entity.secrecy = self.secrecy(&entries, None, false);
            self.define(NameKind::Entity, entry);
            self.entities.insert(entry.name().into(), (entity, entry.size()));
        }
    }
}
