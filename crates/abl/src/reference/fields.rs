//! Fields, entities and lookup tables.

use super::takes::*;
use super::{Keys, ignored, key, refused};

tables! {
    VALUE in "a field" = [
        key("type", FIELD_TYPE, "What kind of answer it takes.").or("`string`"),
        key("required", FLAG, "An optional field is never asked for, and is taken if the user gives it.").or("`true`"),
        key("description", TEXT, "Tells a model what the value is. The user never sees it.").or("the prompt"),
        key("options|values", "a list, or a list variable", "The only answers. They are offered as choices."),
        key("validate|validation", "a pattern, or one of enum(a, b), min(n), max(n) and email()", "An answer that fails is asked for again. A pattern matches anywhere, unless it has `^` and `$`."),
        key("min", NUMBER, "The least number, or the shortest text."),
        key("max", NUMBER, "The greatest number, or the longest text."),
        key("max_length", NUMBER, "The most characters."),
    ];

    FIELD in "a field" + VALUE + SECRECY = [
        key("prompt", TEMPLATE, "The question.").or("\"Please tell me:\" and its name"),
        key("message_key", MESSAGE, "A text that takes the place of the prompt."),
        key("default", "a value", "Is stored when the other fields are filled. The field is never asked for."),
        key("entity_ref", ENTITY, "Takes its type, options and hints from that entity."),
        key("list", FLAG, "Takes several values, and stores a list.").or("`false`"),
        key("range", FLAG, "Takes two ends, and stores `{low, high}`.").or("`false`"),
        key("preferences", FLAG, "Stores lists under `accept`, `desire`, `avoid` and `refuse`.").or("`false`"),
        key("semantics", BLOCK, "A lookup table, a unit, or whether a date lies ahead."),
        key("validation_process", "`regex`, `llm` or `code`", "With `llm`, `validate` is a sentence that a model judges. `code` is not supported.").or("`regex`"),
        key("retry_prompt", TEMPLATE, "Is asked after an answer that fails `validate` or a lookup.").or("the reason, and the prompt"),
        key("max_retries", "1 to 100", "That many failures raise `validation_error`."),
        key("strategy", "`auto`, `hybrid`, `llm`, `pattern` or `ml`", "With `pattern` or `ml`, no model reads the answer.").or("`auto`"),
        key("extraction_pattern", "a pattern", "Finds the value anywhere in a message, even before it is asked for."),
        key("extraction_group", NUMBER, "The group of that pattern that holds the value.").or("0, the whole match"),
        key("extraction_hints", LIST, "Advice for a model that reads the answer."),
        key("infer", FLAG, "A model may work the value out from earlier messages.").or("`false`"),
        key("infer_confidence", FRACTION, "The confidence that this takes.").or("0.8"),
        key("infer_confirm", FLAG, "The user is asked whether an inferred value is right.").or("`true`"),
        key("prompt_mode", "`ask` or `extract_only`", "`extract_only` never asks.").or("`ask`"),
        key("activation", "`required`, `optional`, `progressive`, or a block", "`progressive` waits for `depends_on`. A block has `when`.").or("`required`"),
        key("depends_on", VARIABLES, "When one of these changes, the field is asked for again."),
        key("satisfied_by", "a list of `user_input`, `authoritative_tool` and `system`", "Only a value from these counts.").or("all"),
        key("pii_type", "`email`, `phone`, `ssn`, `credit_card`, `address`, `name` or `custom`", "Makes it sensitive. With `email`, a mask keeps the domain."),
        key("pii_pattern_ref", NAME, "Makes it sensitive, like `pii_type`."),
        key("transient", FLAG, "Erases the value when the agent finishes or hands on for good.").or("`false`"),
        ignored("voice|voice_config|dtmf", "Baton sends text. Set the voice in your speech service."),
    ];

    SECRECY in "a field or a variable" = [
        key("sensitive", FLAG, "Stores the value as a token. No model sees it, and it crosses only when a route names it.").or("`false`"),
        key("sensitive_display", "`redact`, `mask` or `replace`", "How a reply shows it: as [REDACTED], in part, or by its name.").or("`redact`"),
        key("mask_config", BLOCK, "Which part `mask` shows."),
    ];

    MASK in "`mask_config`" = [
        key("show_first", NUMBER, "In `mask_config`: characters shown at the start.").or("0"),
        key("show_last", NUMBER, "In `mask_config`: characters shown at the end.").or("3"),
        key("char", "a character", "In `mask_config`: stands for each of the others.").or("`*`"),
    ];

    SEMANTICS in "`semantics`" = [
        key("temporal", "`past`, `future` or `any`", "In `semantics`: where a date must lie. Today passes all.").or("`any`"),
        key("lookup", TABLE, "In `semantics`: the answer must be in that table."),
        key("enum_set", LIST, "In `semantics`: the same as `options`."),
        key("unit", TEXT, "In `semantics`: an amount in another unit is asked for again."),
        key("format", TEXT, "In `semantics`: a hint for a model."),
        refused("convert_to", "Set `unit`, and convert with a `SET`, as in `pounds = ROUND(kilos * 2.2046, 1)`."),
        refused("components", "Give each part a field of its own."),
        ignored("locale", "Remove it. The conversation's language decides."),
        ignored("kore_entity_type", "Set `type`."),
    ];

    ACTIVATION in "`activation`" = [
        key("when", CONDITION, "In `activation`: the field is asked for only while this holds.").required(),
    ];

    LISTED in "options from a list" = [
        key("from", "a variable", "The list.").required(),
        key("template", BLOCK, "Makes an option from each item, whose keys it reads by their bare names. An item that is no object is `{{value}}`."),
    ];

    OPTION in "an option" = [
        key("id|value", TEMPLATE, "In an option or a `template`: what choosing it gives.").or("the item's `id` or `value`, or the item"),
        key("label", TEMPLATE, "In an option or a `template`: what the user sees.").or("the item's `label`, or the id"),
        ignored("description|iconUrl", "Put it in the label."),
    ];

    ENTITY_KEYS in "an entity" = [
        key("type", FIELD_TYPE, "What kind of answer it takes.").or("`string`"),
        key("values", LIST, "The only answers."),
        key("synonyms", "lists by value", "Other words for each."),
        key("pattern", "a pattern", "Finds a value in a message. It refuses none."),
        key("description", TEXT, "Tells a model what the value is."),
        key("extraction_hints", LIST, "Advice for a model that reads the answer."),
        key("validation", TEXT, "One more hint. Nothing enforces it."),
        key("sensitive", FLAG, "Makes each field of this kind sensitive.").or("`false`"),
    ];

    LOOKUP_TABLE in "a lookup table" = [
        key("source", "`inline`, `collection` or `api`", "Where the values are. `mongodb` and `http` are old names for the last two.").or("`inline`"),
        key("values", LIST, "For `inline`: the values."),
        key("map", BLOCK, "For `inline`: its keys are the values, and nothing reads what follows them."),
        key("table_name|collection", NAME, "For `collection`: the file `lookups/NAME.csv` or `lookups/NAME.json`.").or("the table's name"),
        key("field", NAME, "The file's column, or the `field` that the service is sent.").or("`value`"),
        key("endpoint", "a URL or a path", "For `api`: the service."),
        key("timeout_ms", MILLISECONDS, "For `api`: how long it may take.").or("5,000"),
        key("secret", NAME, "For `api`: a secret of the tenant, sent as a bearer token."),
        key("header", NAME, "For `api`: sends the secret in this header instead."),
        key("headers", "templates by name", "For `api`, in an agent only: other headers."),
        key("case_sensitive", FLAG, "A match needs the same letter case.").or("`false`"),
        key("fuzzy_match", FLAG, "Suggests the entry that is spelt most like a miss.").or("`false`"),
        key("fuzzy_threshold", FRACTION, "How alike it must be: 1, less the edits over the longer length.").or("0.8, or 0.85 in an agent"),
    ];
}
