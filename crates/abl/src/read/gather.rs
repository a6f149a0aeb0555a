//! Fields: `GATHER` at the top level and in steps, and `ACCEPTS`.

use super::Reader;
use super::keys::Entries;
use super::scalars::bare;
use crate::program::*;
use crate::reference;
use crate::syntax::{Node, split_top_level};
use crate::value::Value;

pub(super) const KINDS: [(&str, FieldKind); 20] = [
    ("string", FieldKind::String),
    ("text", FieldKind::FreeText),
    ("free_text", FieldKind::FreeText),
    ("location", FieldKind::FreeText),
    ("pattern", FieldKind::String),
    ("password", FieldKind::Password),
    ("passcode", FieldKind::Passcode),
    ("integer", FieldKind::Integer),
    ("number", FieldKind::Number),
    ("float", FieldKind::Number),
    ("currency", FieldKind::Currency),
    ("boolean", FieldKind::Boolean),
    ("date", FieldKind::Date),
    ("datetime", FieldKind::DateTime),
    ("time", FieldKind::Time),
    ("email", FieldKind::Email),
    ("phone", FieldKind::Phone),
    ("enum", FieldKind::Enum),
    ("object", FieldKind::Object),
    ("array", FieldKind::Array),
];
/// Objects and arrays can be handed over, but not typed as an answer.
pub(super) const ANSWERABLE_KINDS: usize = KINDS.len() - 2;

pub(super) fn options(values: impl IntoIterator<Item = String>) -> Vec<FieldOption> {
    values.into_iter().map(|value| FieldOption { value, synonyms: Vec::new() }).collect()
}

impl Reader<'_> {
    pub(super) fn top_level_fields(&mut self, node: Node) -> Vec<Field> {
        let entries = node.contents();
        if !node.value().is_empty() || entries.iter().any(|entry| entry.is_item()) {
            self.error("INVALID_VALUE", node.span(), "at the top level, each field of `GATHER` is a named block")
                .help("write `name:` on its own line, with `PROMPT:` and `TYPE:` indented below");
            return Vec::new();
        }
        let fields = self.named(node).into_iter().map(|entry| {
            let (properties, used_before) = (self.contents(entry), self.surroundings.size_budget.used());
            let field = self.field(Named { name: entry.name().into(), span: entry.name_span() }, "", properties);
            // Its size takes in the entity that it may have copied.
            let size = entry.size() + self.surroundings.size_budget.used() - used_before;
            (field, size)
        });
        let fields = Vec::from_iter(fields);
        self.top_level_fields = fields.iter().rev().map(|sized| (sized.0.name.clone(), sized.clone())).collect();
        fields.into_iter().map(|(field, _)| field).collect()
    }

    pub(super) fn accepted_fields(&mut self, node: Node) -> Vec<Field> {
        let fields = self.named(node).into_iter().map(|entry| {
            let mut field =
                Field { name: entry.name().into(), span: entry.name_span(), required: true, ..Field::default() };
            self.check_name(&field.name, field.span);
            let entries = self.block(entry, &reference::VALUE);
            self.value_rules(&mut field, &entries, &KINDS);
            if let Some(listed) = field.listed.take() {
                self.error(
                    "INVALID_VALUE",
                    listed.from.span,
                    "a handoff is checked before this agent has any variable",
                )
                .help("write the options out");
            }
            field
        });
        fields.collect()
    }

    /// A step's `GATHER` or `COLLECT`, in any of its forms.
    pub(super) fn form(&mut self, node: Node) -> Form {
        let mut form = Form::default();
        if !node.value().is_empty() && !node.has_children() {
            form.fields =
                self.list(node).into_iter().map(|named| self.step_field(named, "", Vec::new(), node)).collect();
            return form;
        }
        for entry in self.contents(node) {
            let is_setting = !entry.is_item() && (!entry.value().is_empty() || entry.is("fields"));
            let setting = if is_setting { self.key_of(entry, &reference::FORM) } else { None };
            match setting.map(reference::Key::name) {
                Some("fields") => form.fields.extend(self.form(entry).fields),
                Some("strategy") => {
                    let local_only = self.is_local_strategy(entry);
                    form.fields.iter_mut().for_each(|field| field.local_only |= local_only);
                }
                Some("prompt") => form.set_prompt(self.reply(entry)),
                Some(_) => form.prompt.get_or_insert_default().message_key = Some(self.message_key(entry)),
                None => {
                    let shorthand = if entry.key().is_none() || entry.is_inline_map() { "" } else { entry.value() };
                    let named = Named { name: entry.name().into(), span: entry.name_span() };
                    form.fields.push(self.step_field(named, shorthand, entry.contents(), node));
                }
            }
        }
        form
    }

    /// A bare name under `COLLECT` asks again for a step's field, which keeps its type, its rules and its secrecy.
    fn step_field(&mut self, named: Named, shorthand: &str, properties: Vec<Node>, key: Node) -> Field {
        let is_bare = key.is("collect") && properties.is_empty() && shorthand.is_empty();
        if is_bare && let Some(earlier) = self.copy_of(|reader| &reader.step_fields, &named.name, named.span) {
            self.agent.writes.push(named.clone());
            return Field { name: named.name, span: named.span, ..earlier };
        }
        let (own_size, used_before) =
            (properties.iter().map(|node| node.size()).sum::<usize>(), self.surroundings.size_budget.used());
        let field = self.field(named, shorthand, properties);
        if own_size > 0 && !self.top_level_fields.contains_key(&field.name) {
            let asked = Field {
                required: true,
                default: None,
                never_asked: false,
                activation: Activation::Always,
                depends_on: Vec::new(),
                ..field.clone()
            };
            self.step_fields
                .entry(field.name.clone())
                .or_insert((asked, own_size + self.surroundings.size_budget.used() - used_before));
        }
        field
    }

    fn field(&mut self, Named { name, span }: Named, shorthand: &str, properties: Vec<Node>) -> Field {
        let entries = self.entries(properties, &reference::FIELD);
        let base = self.entity_for(&entries).or_else(|| self.copy_of(|reader| &reader.top_level_fields, &name, span));
        let base = base.unwrap_or(Field { required: true, ..Field::default() });
        let mut field = Field { name, span, ..base };
        if self.check_name(&field.name, span) {
            self.agent.writes.push(Named { name: field.name.clone(), span });
        }
        match shorthand.split_once('=').map_or((shorthand, ""), |(word, value)| (word.trim(), value.trim())) {
            ("", _) => {}
            ("required", _) => field.required = true,
            ("optional", _) => field.required = false,
            ("default", value) => {
                field.default = Some(serde_json::from_str(value).unwrap_or_else(|_| bare(value).into()))
            }
            _ => self
                .error("INVALID_VALUE", span, format!("`{shorthand}` does not describe a field"))
                .help("use required, optional or default=value"),
        }
        self.value_rules(&mut field, &entries, &KINDS[..ANSWERABLE_KINDS]);
        self.asking(&mut field, &entries);
        self.extraction(&mut field, &entries);
        self.activation(&mut field, &entries);
        field.secrecy = self.secrecy(
            &entries,
            field.secrecy.take(),
            matches!(field.kind, FieldKind::Password | FieldKind::Passcode),
        );
        field.secrecy = field.secrecy.or_else(|| self.agent.variable(&field.name)?.secrecy.clone());
        field.transient = self.flag_or(entries.get("transient"), field.transient);
        field
    }

    /// What a value must be.
    fn value_rules(&mut self, field: &mut Field, entries: &Entries, kinds: &[(&str, FieldKind)]) {
        if let Some(node) = entries.get("type").filter(|_| entries.get("entity_ref").is_none()) {
            field.kind = self.field_kind(node, kinds).unwrap_or_default();
        }
        field.required = self.flag_or(entries.get("required"), field.required);
        for &(key, node) in &entries.0 {
            match key {
                "description" => field.description = Some(self.text(node).into()),
                "options" => {
                    field.listed = self.listed_options(node);
                    field.options = options(self.strings(Some(node).filter(|_| field.listed.is_none())));
                }
                "min" => field.min = self.number(node),
                "max" => field.max = self.number(node),
                "max_length" => field.max_length = self.count(Some(node), 1..=100_000).map(|n| n as usize),
                "validate" => self.validation(field, node, entries.get("validation_process")),
                "semantics" => self.semantics(field, node),
                "list" if self.flag(node) => field.shape = Shape::List,
                "range" if self.flag(node) => field.shape = Shape::Range,
                "preferences" if self.flag(node) => field.shape = Shape::Preferences,
                _ => {}
            }
        }
        let has_options = !field.options.is_empty() || field.listed.is_some();
        if has_options && field.kind == FieldKind::String {
            field.kind = FieldKind::Enum;
        }
        if field.kind == FieldKind::Enum && !has_options && field.lookup.is_none() {
            self.error("MISSING_KEY", field.span, "an enum needs `options`").help("add `options: [first, second]`");
        }
        let is_from_data = field.lookup.is_some() || field.listed.is_some();
        if is_from_data && matches!(field.shape, Shape::Range | Shape::Preferences) {
            self.error("INVALID_VALUE", field.span, "a table or a list variable can only check one value or a `list`");
        }
    }

    fn field_kind(&mut self, node: Node, kinds: &[(&str, FieldKind)]) -> Option<FieldKind> {
        if ["attachment", "file", "image", "document"].contains(&bare(node.value()).to_lowercase().as_str()) {
            self.unsupported(node.value_span(), "attachments", "upload the file in your frontend, and gather its URL");
            return None;
        }
        self.coded_choice("UNKNOWN_TYPE", node, kinds)
    }

    fn validation(&mut self, field: &mut Field, node: Node, process: Option<Node>) {
        if node.has_children() {
            return self
                .warning("W174", node.span(), "the block form of `validate` is not applied")
                .help("write one pattern on this line");
        }
        let rule = self.text(node);
        match self.choice(process, &[("regex", Some(false)), ("llm", Some(true)), ("code", None)]) {
            Some(None) => {
                return self.unsupported(node.span(), "validation by code", "call a tool, and `CHECK` its result");
            }
            Some(Some(true)) => return field.judged_rule = Some(rule.into()),
            _ => {}
        }
        let pattern = match rule.strip_suffix(')').and_then(|call| call.split_once('(')) {
            Some(("enum", list)) => {
                return field.options =
                    options(split_top_level(list, ',').into_iter().map(|(_, value)| bare(value).into()));
            }
            Some(("email", "")) => return field.kind = FieldKind::Email,
            Some((bound @ ("min" | "max"), figure)) => {
                let figure = figure.trim().parse().map_err(|_| self.invalid(node, "a number in the brackets")).ok();
                return *(if bound == "min" { &mut field.min } else { &mut field.max }) = figure;
            }
            Some(("pattern", pattern)) => bare(pattern),
            _ => rule,
        };
        if field.kind.is_numeric() || field.kind == FieldKind::Boolean {
            self.error("INVALID_VALUE", node.value_span(), "a pattern only applies to text")
                .help("use `min` and `max`, or `type: string`");
        }
        field.pattern = self.pattern(pattern, node.value_span());
    }

    fn semantics(&mut self, field: &mut Field, node: Node) {
        let keys = &reference::SEMANTICS;
        let entries = self.block(node, keys);
        let directions = [("past", Some(Temporal::Past)), ("future", Some(Temporal::Future)), ("any", None)];
        field.temporal = self.choice(entries.get("temporal"), &directions).flatten();
        if let Some(table) = entries.get("lookup") {
            field.lookup = Some(Named { name: self.word(table).into(), span: table.value_span() });
        }
        field.unit = entries.get("unit").map(|unit| self.word(unit).into());
        field.hints.extend(entries.get("format").map(|format| format!("Format: {}", self.text(format))));
        let values = self.strings(entries.get("enum_set"));
        if field.options.is_empty() {
            field.options = options(values);
        }
    }

    fn asking(&mut self, field: &mut Field, entries: &Entries) {
        for &(key, node) in &entries.0 {
            match key {
                "prompt" => field.prompt = Some(self.template(node)),
                "message_key" => field.message_key = Some(self.message_key(node)),
                "retry_prompt" => field.retry_prompt = Some(self.template(node)),
                "max_retries" => field.max_retries = self.count(Some(node), 1..=100),
                "default" => field.default = Some(self.constant(node)).filter(|value: &Value| !value.is_null()),
                "prompt_mode" => {
                    field.never_asked = self.choice(Some(node), &[("ask", false), ("extract_only", true)]) == Some(true)
                }
                _ => {}
            }
        }
        let validated = entries.get("validate").is_some() || field.pattern.is_some() || field.is_checked_late();
        if let Some(node) = ["retry_prompt", "max_retries", "validation_process"]
            .iter()
            .find_map(|key| entries.get(key))
            .filter(|_| !validated)
        {
            self.error(
                "GATHER_VALIDATION_RULE_REQUIRED",
                node.name_span(),
                format!("`{}` needs a `validate` rule", node.name()),
            )
            .help("add `validate:` with a pattern, or remove this line");
        }
        if let Some(node) = entries.get("default").filter(|_| !field.required) {
            self.warning(
                "W822",
                node.span(),
                "a field with a default is never missing, so `required: false` adds nothing",
            )
            .help("remove `required: false`");
        }
    }

    fn is_local_strategy(&mut self, node: Node) -> bool {
        let strategies = [("auto", false), ("hybrid", false), ("llm", false), ("pattern", true), ("ml", true)];
        self.coded_choice("E170", node, &strategies) == Some(true)
    }

    fn extraction(&mut self, field: &mut Field, entries: &Entries) {
        if let Some(node) = entries.get("strategy") {
            field.local_only = self.is_local_strategy(node);
        }
        if let Some(node) = entries.get("extraction_hints") {
            let hints = self.strings(Some(node));
            field.hints = if hints.is_empty() { hints } else { [std::mem::take(&mut field.hints), hints].concat() };
        }
        if let Some(node) = entries.get("extraction_pattern") {
            let (source, group) = (self.text(node), self.count(entries.get("extraction_group"), 0..=99).unwrap_or(0));
            field.extraction = self.pattern(source, node.value_span()).map(|pattern| (pattern, group as usize));
        }
        let confidence = entries.get("infer_confidence").and_then(|node| self.fraction(node)).unwrap_or(0.8);
        let confirm = self.flag_or(entries.get("infer_confirm"), true);
        if let Some(node) = entries.get("infer") {
            field.infer = self.flag(node).then_some(Inference { confidence, confirm });
        }
    }

    fn activation(&mut self, field: &mut Field, entries: &Entries) {
        match entries.get("activation") {
            Some(node) if node.has_children() || node.is_inline_map() => {
                let nested = self.block(node, &reference::ACTIVATION);
                if let Some(when) = self.required(&nested, "when", node.span()) {
                    field.activation = Activation::When(self.condition(when));
                }
            }
            node => match self
                .choice(node, &[("required", "required"), ("optional", "optional"), ("progressive", "progressive")])
            {
                Some("optional") => field.required = false,
                Some("progressive") => field.activation = Activation::Progressive,
                _ => {}
            },
        }
        if let Some(node) = entries.get("depends_on") {
            field.depends_on = self.paths(Some(node));
            if !matches!(field.activation, Activation::Progressive) {
                self.warning(
                    "DEPENDS_ON_WITHOUT_PROGRESSIVE",
                    node.name_span(),
                    "`depends_on` alone does not hold this field back",
                )
                .help("add `activation: progressive`");
            }
        }
        for source in entries.get("satisfied_by").map(|node| self.list(node)).unwrap_or_default() {
            match source.name.as_str() {
                "user_input" => field.satisfied_by.push(Satisfier::UserInput),
                "authoritative_tool" => field.satisfied_by.push(Satisfier::AuthoritativeTool),
                "system" => field.satisfied_by.push(Satisfier::System),
                _ => self
                    .error("INVALID_VALUE", source.span, "this is not a source")
                    .help("use user_input, authoritative_tool or system"),
            }
        }
    }

    pub(super) fn secrecy(&mut self, entries: &Entries, inherited: Option<Secrecy>, implied: bool) -> Option<Secrecy> {
        let declared = entries.get("sensitive").map(|node| (self.flag(node), node));
        if let Some((false, node)) = declared.filter(|_| inherited.is_some()) {
            self.warning(
                "SENSITIVITY_TURNED_OFF",
                node.span(),
                "this turns off the protection that the field inherits",
            );
        }
        let sensitive = implied || declared.map_or(inherited.is_some(), |(sensitive, _)| sensitive);
        let mut secrecy = inherited.unwrap_or_default();
        let config = self.optional_block(entries, "mask_config", &reference::MASK);
        for (key, node) in config.0.iter().filter(|(key, node)| key.contains('_') && !node.name().contains('_')) {
            self.warning("W170", node.name_span(), format!("`{}` is read as `{key}`", node.name()))
                .help(format!("write `{key}`"));
        }
        let mask = SecretDisplay::Mask {
            first: self.count(config.get("show_first"), 0..=100).unwrap_or(0) as usize,
            last: self.count(config.get("show_last"), 0..=100).unwrap_or(3) as usize,
            fill: config.get("char").and_then(|node| self.word(node).chars().next()).unwrap_or('*'),
        };
        let displays = [("redact", SecretDisplay::Redact), ("mask", mask), ("replace", SecretDisplay::Replace)];
        secrecy.display = self.choice(entries.get("sensitive_display"), &displays).unwrap_or(secrecy.display);
        let types = ["email", "phone", "ssn", "credit_card", "address", "name", "custom"].map(|name| (name, name));
        let pii_type = self.choice(entries.get("pii_type"), &types);
        let pattern = entries.get("pii_pattern_ref").map(|node| self.word(node));
        secrecy.pii_type = pattern.or(pii_type).map(String::from).or(secrecy.pii_type);
        // Naming a kind of personal data, or a way to hide it, asks for protection too.
        let hinted = declared.is_none() && (secrecy.pii_type.is_some() || entries.get("sensitive_display").is_some());
        (sensitive || hinted).then_some(secrecy)
    }
}
