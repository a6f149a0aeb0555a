//! Rewrites the OpenAPI document into forms that client generators read well. Every rule holds for the whole
//! document, so a new operation or schema needs nothing of its own.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

const SCHEMAS: &str = "#/components/schemas/";

pub(crate) fn prepare(mut document: Value) -> Value {
    tag_operations(&mut document);
    if let Some(schemas) = document.pointer_mut("/components/schemas").and_then(Value::as_object_mut) {
        name_list_items(schemas);
        name_variants(schemas);
        schemas.sort_keys();
    }
    open_objects(&mut document);
    document
}

/// Generators make a module of each tag. Unless an operation has its own, it is the resource that its path starts with.
fn tag_operations(document: &mut Value) {
    let mut names = BTreeSet::new();
    for (path, item) in document["paths"].as_object_mut().into_iter().flatten() {
        let resource = path.strip_prefix("/v1/").and_then(|rest| rest.split('/').next()).unwrap_or("server");
        let members = item.as_object_mut().into_iter().flat_map(Map::values_mut);
        for operation in members.filter(|member| member.get("responses").is_some()) {
            let name = operation["tags"][0].as_str().unwrap_or(resource).to_owned();
            operation["tags"] = json!([name]);
            names.insert(name);
        }
    }
    document["tags"] = names.into_iter().map(|name| json!({"name": name})).collect();
}

/// An object with no listed properties takes any. Unless it says so, TypeScript's generators make it take none.
fn open_objects(node: &mut Value) {
    match node {
        Value::Array(items) => items.iter_mut().for_each(open_objects),
        Value::Object(entries) => {
            entries.values_mut().for_each(open_objects);
            let is_object = match entries.get("type") {
                Some(Value::Array(types)) => types.contains(&json!("object")),
                other => other == Some(&json!("object")),
            };
            if is_object && !entries.contains_key("properties") {
                entries.entry("additionalProperties").or_insert(true.into());
            }
        }
        _ => {}
    }
}

/// A page holds a copy of its item's schema, which would become a second type.
fn name_list_items(schemas: &mut Map<String, Value>) {
    for name in Vec::from_iter(schemas.keys().cloned()) {
        let items =
            schemas.get_mut(&format!("List_{name}")).and_then(|list| list.pointer_mut("/properties/data/items"));
        if let Some(items) = items {
            *items = json!({"$ref": format!("{SCHEMAS}{name}")});
        }
    }
}

/// Each form of a tagged union becomes a flat schema with a name. Generators drop a union that is inside an `allOf`.
fn name_variants(schemas: &mut Map<String, Value>) {
    let written = schemas.clone();
    let parts = written.values().filter_map(|schema| schema["allOf"].as_array()).flatten();
    let is_union = |name: &&str| written.get(*name).is_some_and(|schema| schema.get("oneOf").is_some());
    let absorbed = Vec::from_iter(parts.filter_map(referenced).filter(is_union));
    for (name, schema) in written.iter().filter(|(name, _)| !absorbed.contains(&name.as_str())) {
        let forms = forms_of(schema, &written);
        let Some(tag) = tag_of(&forms) else { continue };
        let mut mapping = Map::new();
        for form in forms {
            let value = form["properties"][&tag]["enum"][0].as_str().unwrap_or_default().to_owned();
            let own_name = format!("{name}{}", pascal_case(&value));
            mapping.insert(value, format!("{SCHEMAS}{own_name}").into());
            schemas.insert(own_name, form);
        }
        let references = Vec::from_iter(mapping.values().map(|reference| json!({"$ref": reference})));
        schemas[name] = json!({"oneOf": references, "discriminator": {"propertyName": tag, "mapping": mapping}});
        if let Some(description) = schema.get("description") {
            schemas[name]["description"] = description.clone();
        }
    }
    for name in absorbed {
        if !json!(schemas).to_string().contains(&format!("\"{SCHEMAS}{name}\"")) {
            schemas.shift_remove(name);
        }
    }
}

fn referenced(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str()?.strip_prefix(SCHEMAS)
}

/// Every shape that a value of the schema can have, with nothing left in a `oneOf` or an `allOf`.
fn forms_of(schema: &Value, schemas: &Map<String, Value>) -> Vec<Value> {
    if let Some(named) = referenced(schema).and_then(|name| schemas.get(name)) {
        return forms_of(named, schemas);
    }
    if let Some(choices) = schema["oneOf"].as_array() {
        return choices.iter().flat_map(|choice| forms_of(choice, schemas)).collect();
    }
    let Some(parts) = schema["allOf"].as_array() else { return vec![schema.clone()] };
    parts.iter().fold(vec![json!({})], |forms, part| {
        let additions = forms_of(part, schemas);
        forms.iter().flat_map(|form| additions.iter().map(|addition| merged(form, addition))).collect()
    })
}

fn merged(first: &Value, second: &Value) -> Value {
    let both = [first, second];
    let required = Vec::from_iter(both.iter().filter_map(|part| part["required"].as_array()).flatten());
    let properties = Map::from_iter(both.iter().filter_map(|part| part["properties"].as_object().cloned()).flatten());
    let mut form = json!({"type": "object", "required": required, "properties": properties});
    if let Some(description) = both.iter().find_map(|part| part.get("description")) {
        form["description"] = description.clone();
    }
    form
}

/// The property that has one fixed value in each of several forms.
fn tag_of(forms: &[Value]) -> Option<String> {
    let is_fixed = |form: &Value, name: &str| {
        matches!(form["properties"][name]["enum"].as_array().map(Vec::as_slice), Some([Value::String(_)]))
    };
    let [first, _, ..] = forms else { return None };
    first["properties"].as_object()?.keys().find(|name| forms.iter().all(|form| is_fixed(form, name))).cloned()
}

fn pascal_case(snake_case: &str) -> String {
    let capitalised = |word: &str| {
        let mut letters = word.chars();
        String::from_iter(letters.next().into_iter().flat_map(char::to_uppercase).chain(letters))
    };
    snake_case.split(['_', '.', '-']).map(capitalised).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prepared(schemas: Value) -> Value {
        prepare(json!({"paths": {}, "components": {"schemas": schemas}}))["components"]["schemas"].take()
    }

    #[test]
    fn an_operation_is_tagged_by_its_resource_unless_it_has_a_tag() {
        let document = prepare(json!({"paths": {
            "/v1/keys/{id}": {"delete": {"responses": {}}},
            "/v1/projects/{project}/mcp": {"post": {"tags": ["protocols"], "responses": {}}},
            "/healthz": {"get": {"tags": [], "responses": {}}},
        }}));
        assert_eq!(document["paths"]["/v1/keys/{id}"]["delete"]["tags"], json!(["keys"]));
        assert_eq!(document["tags"], json!([{"name": "keys"}, {"name": "protocols"}, {"name": "server"}]));
    }

    #[test]
    fn only_an_object_that_lists_nothing_is_opened() {
        let form = json!({"type": "object", "properties": {"values": {"type": ["object", "null"]}}});
        let map = json!({"type": "object", "additionalProperties": {"type": "string"}});
        let schemas = prepared(json!({"Form": form, "Map": map}));
        assert_eq!(schemas["Form"]["properties"]["values"]["additionalProperties"], true);
        assert_eq!(schemas["Form"].get("additionalProperties"), None);
        assert_eq!(schemas["Map"], map);
    }

    #[test]
    fn a_union_inside_an_all_of_becomes_named_forms_that_each_have_the_shared_fields() {
        let form = |tag: &str| json!({"required": ["type"], "properties": {"type": {"enum": [tag]}}});
        let schemas = prepared(json!({
            "Event": {"allOf": [{"$ref": "#/components/schemas/Kind"}, {"required": ["seq"], "properties": {"seq": {}}}]},
            "Kind": {"oneOf": [form("turn_done"), form("error")]},
        }));
        assert_eq!(Vec::from_iter(schemas.as_object().unwrap().keys()), ["Event", "EventError", "EventTurnDone"]);
        assert_eq!(schemas["EventTurnDone"]["required"], json!(["type", "seq"]));
        assert_eq!(schemas["Event"]["discriminator"]["mapping"]["error"], "#/components/schemas/EventError");
    }
}
