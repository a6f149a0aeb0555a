//! Functions, types and built-in variables. Tests hold each list to the code that implements it.

pub struct Term {
    /// Separated by `|` where there are several.
    pub names: &'static str,
    pub about: &'static str,
}

pub struct FunctionEntry {
    /// With its parameters. `?` marks one that may be left out.
    pub usage: &'static str,
    pub about: &'static str,
    pub example: &'static str,
    /// What the example prints. Empty where that varies.
    pub gives: &'static str,
}

impl Term {
    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.names.split('|')
    }
}

impl FunctionEntry {
    pub fn name(&self) -> &'static str {
        self.usage.split('(').next().unwrap_or_default()
    }
}

macro_rules! terms {
    ($($names:literal $about:literal;)*) => { &[$(Term { names: $names, about: $about }),*] };
}

macro_rules! functions {
    ($($usage:literal $about:literal $example:literal => $gives:literal;)*) => {
        &[$(FunctionEntry { usage: $usage, about: $about, example: $example, gives: $gives }),*]
    };
}

pub static FUNCTIONS: &[FunctionEntry] = functions! {
    "ADD(a, b)" "The same as `+` on numbers." "ADD(2, '3')" => "5";
    "SUB(a, b)" "The same as `-`." "SUB(5, 3)" => "2";
    "MUL(a, b)" "The same as `*`." "MUL(3, 0.1)" => "0.3";
    "DIV(a, b)" "The same as `/`. Dividing by zero gives no value." "DIV(7, 2)" => "3.5";
    "MIN(a, b)" "The smaller number." "MIN(4, 9)" => "4";
    "MAX(a, b)" "The greater number." "MAX(4, 9)" => "9";
    "ABS(number)" "Without its sign." "ABS(-4)" => "4";
    "ROUND(number, places?)" "A half rounds away from zero." "ROUND(2.345, 2)" => "2.35";
    "UPPER(text)" "In upper case." "UPPER('ab')" => "AB";
    "LOWER(text)" "In lower case." "LOWER('AB')" => "ab";
    "TRIM(text)" "Without spaces at its ends." "TRIM(' ab ')" => "ab";
    "SUBSTRING(text, from, to?)" "Counts from 0, and leaves out `to`." "SUBSTRING('parcel', 1, 4)" => "arc";
    "REPLACE(text, old, new)" "Replaces each `old`." "REPLACE('a-b-c', '-', '')" => "abc";
    "SPLIT(text, separator)" "A list of its parts." "SPLIT('a,b', ',')" => "[\"a\",\"b\"]";
    "JOIN(list, separator)" "One text." "JOIN(['a', 'b'], ' and ')" => "a and b";
    "PAD_START(text, width, fill?)" "Fills it up from the left." "PAD_START('7', 3, '0')" => "007";
    "PAD_END(text, width, fill?)" "Fills it up from the right." "PAD_END('7', 3, '.')" => "7..";
    "REPEAT(text, times)" "That many copies." "REPEAT('ab', 2)" => "abab";
    "REGEX_EXTRACT(text, pattern, group?)" "The first match, or that group of it. The pattern is a quoted text." "REGEX_EXTRACT('order A-12', '-([0-9]+)', 1)" => "12";
    "REGEX_REPLACE(text, pattern, new)" "Replaces each match. `$1` to `$9` are its groups." "REGEX_REPLACE('A-12', '(.)-(.+)', '$2$1')" => "12A";
    "MASK(text, how, fill?)" "Keeps `last4`, `first4`, or both ends as in `2*2`." "MASK('12345678', 'last4')" => "****5678";
    "FORMAT_CURRENCY(number, code, locale?)" "An amount for people." "FORMAT_CURRENCY(2500, 'USD')" => "$2,500.00";
    "FORMAT_DATE(date, layout, zone?)" "Fills in `YYYY`, `MMMM`, `MMM`, `MM`, `DD`, `HH`, `mm` and `ss`." "FORMAT_DATE('2031-04-03', 'DD MMM YYYY')" => "03 Apr 2031";
    "ORDINAL(number)" "In English." "ORDINAL(3)" => "3rd";
    "IS_ARRAY(value)" "Whether it is a list." "IS_ARRAY([])" => "true";
    "IS_NUMBER(value)" "Whether it is a number." "IS_NUMBER('3')" => "false";
    "IS_STRING(value)" "Whether it is a text." "IS_STRING('3')" => "true";
    "TO_NUMBER(value)" "A number, or no value." "TO_NUMBER('3.50')" => "3.5";
    "TO_STRING(value)" "A text. Lists and objects become JSON." "TO_STRING(3) + 4" => "34";
    "LENGTH(value)" "Of a text or a list. `size(value)` and `value.length` are the same." "LENGTH(['a', 'b'])" => "2";
    "APPEND(list, item)" "A new list with the item last. `+` joins two lists." "APPEND([1], 2)" => "[1,2]";
    "REMOVE(list, key?, value)" "A new list without each item that is the value, or has it under `key`." "REMOVE([{n: 1}, {n: 2}], 'n', 1)" => "[{\"n\":2}]";
    "SUM(list, key?)" "Adds up the items, or that key of each." "SUM([{price: 2}, {price: 3}], 'price')" => "5";
    "ARRAY_FIND(list, key, value)" "The first item that has the value under `key`." "ARRAY_FIND([{id: 1, name: 'Rake'}], 'id', 1).name" => "Rake";
    "ARRAY_FIND_INDEX(list, key, value)" "Its place from 0, or -1." "ARRAY_FIND_INDEX([{id: 1}], 'id', 2)" => "-1";
    "OBJECT_KEYS(object)" "A list of its keys." "OBJECT_KEYS({a: 1})" => "[\"a\"]";
    "OBJECT_VALUES(object)" "A list of its values." "OBJECT_VALUES({a: 1})" => "[1]";
    "OBJECT_MERGE(object, ...)" "One object. The last wins." "OBJECT_MERGE({a: 1}, {a: 2})" => "{\"a\":2}";
    "COALESCE(value, ...)" "The first that is set." "COALESCE(null, 0, 4)" => "0";
    "FIRST_NON_EMPTY(value, ...)" "The first that is set and not blank." "FIRST_NON_EMPTY('', 'friend')" => "friend";
    "IF(condition, a, b)" "Works out both. `condition ? a : b` works out one." "IF(2 > 1, 'yes', 'no')" => "yes";
    "has(value)" "The same as `IS SET`." "has(null)" => "false";
    "NOW()" "The time, in UTC." "NOW()" => "";
    "UNIQUE_ID(length?)" "Six random letters and digits. It is not fit for a secret." "UNIQUE_ID(8)" => "";
    "MATCH_SCORE(said, stored, kind?)" "How well they match, from 0 to 100, or -1 if one is empty." "MATCH_SCORE('4812', '4821', 'digits')" => "50";
    "MATCH_RESULT(said, stored, kind?)" "`match` from 70, `retry` from 50, `mismatch` or `missing`." "MATCH_RESULT('Smyth, Jon', 'John Smith', 'name')" => "match";
    "MATCHES(said, stored, kind?)" "Whether that is `match`." "MATCHES('12 Mill Rd', '12 Mill Road', 'address')" => "true";
    "matches_pattern(text, pattern)" "The same as `text matches pattern`." "matches_pattern('A-12', '[0-9]+')" => "true";
    "not_matches_pattern(text, pattern)" "Its opposite." "not_matches_pattern('A-12', '[0-9]+')" => "false";
    "contains_pii(text)" "Whether it has personal data with a form of its own, such as a card number." "contains_pii('ada@example.org')" => "true";
    "detect_pii(text)" "The kind of each." "detect_pii('ada@example.org')" => "[\"email\"]";
    "redact_pii(text)" "Without them." "redact_pii('to ada@example.org')" => "to [REDACTED]";
    "contains_email(text)" "Whether it has an e-mail address." "contains_email('hello')" => "false";
    "contains_url(text)" "Whether it has a link." "contains_url('see www.example.org')" => "true";
    "contains_code(text)" "Whether it seems to have program code." "contains_code('def run():')" => "true";
    "word_count(text)" "Its words." "word_count('two words')" => "2";
    "sentence_count(text)" "Its sentences." "sentence_count('One. Two!')" => "2";
};

pub static FIELD_TYPES: &[Term] = terms! {
    "string|pattern" "By its name and prompt: one identifier, just a name or a place, or else the whole answer.";
    "text|free_text|location" "The whole answer.";
    "integer" "A whole number, in digits or words.";
    "number|float" "Any number.";
    "currency" "An amount, stored as a number.";
    "boolean" "A yes or a no, in any words.";
    "date" "Stored as 2031-04-03. \"Next Friday\" is worked out.";
    "time" "A time of day, stored as 14:30. Times can be compared.";
    "datetime" "A date with a time.";
    "email" "An e-mail address.";
    "phone" "A phone number, stored with its country code. A local one needs a language with a region, such as `en-GB`.";
    "enum" "One of `options`.";
    "password" "The whole message. It is always sensitive.";
    "passcode" "One code. It is always sensitive.";
    "object|array" "Only under `ACCEPTS`.";
};

/// Of variables, and of tools' parameters and results.
pub static TYPES: &[Term] = terms! {
    "string|text|email|phone" "A text.";
    "number|float|currency" "A number.";
    "integer" "A whole number.";
    "boolean" "`true` or `false`.";
    "date|datetime" "A date or a time stamp, as ISO 8601 text.";
    "time" "A time of day, such as 14:30.";
    "array|string[]|array<string>" "Any list, or one of that type.";
    "object|Order" "Any object. So is any name with a capital.";
    "{id: string, note?: string}|object<{id: string}>" "An object with those keys. `?` marks one that may be missing. A model is shown no others.";
    "enum<[small, large]>" "One of those.";
    "union<[string, number]>" "Any of those. A bar between types says the same.";
    "nullable<string>" "The same as the type itself, since any value may be missing.";
    "any|json|unknown|void" "Anything.";
};

pub static VARIABLES: &[Term] = terms! {
    "input" "The user's message. Against a quoted text it is compared in any letter case.";
    "intent" "`intent.category` and `intent.confidence`.";
    "result" "The last tool's answer. Outside rules its keys can also be read bare. `last_NAME_result` is one tool's.";
    "error|_error" "The last failure: `message`, `status`, `code` and `body`.";
    "params|tool_args" "The arguments of the call in hand, in rules and in `process`.";
    "match" "The groups of the last `matches`: `match.1`, or `match.NAME`.";
    "this" "The item, inside `{{#each}}`. `@index` is its place from 0.";
    "_action" "The control that was used: `_action.id` and `_action.value`.";
    "session|caller|system" "`channel`, `language`, `isVoice`, `userId`, `sessionId`, `interaction.current.timezone`, and each key of the conversation's `metadata`.";
    "_metadata" "All of the `metadata`. A browser can send it, so do not trust it for identity.";
    "channel|language" "The same as under `session`.";
    "user_id|session_id|tenant_id|project_id" "The ids of the user, as your backend gave it, and of the conversation, the tenant and the project.";
    "all_fields_gathered" "Whether no required field is missing.";
    "_missing|_missingList" "The missing fields, as a list and as a text.";
    "_validation_retries" "The refused answers, by field.";
    "_clarification_count" "The messages that have left a question unanswered.";
    "tool_failures|constraint_failures" "How many calls have failed, and how many times a rule has been broken.";
    "handoff_from|_handoff_summary" "The agent that handed off, and its summary.";
    "granted_memory" "What a route granted, by its path.";
    "execution_tree" "Values that all agents of the conversation share.";
    "decision" "What the person at the desk decided.";
    "output|tool_input|tool_output|handoff|content" "In a guardrail: what it checks.";
    "session_state|tool_results" "In a guardrail: the agent's variables, and its tools' last results.";
    "user|location|gender|conversationSummary" "Names for your own values that reach every target's model without being passed.";
    "env|human" "Never set. Use `{{config.NAME}}` in a tool, and `decision`.";
};
