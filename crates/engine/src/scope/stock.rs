//! Baton's built-in messages, such as "Shall I go ahead?". Their texts are in `lines/`, a file for each language.

use std::collections::HashMap;
use std::sync::OnceLock;

use baton_abl::template::Template;
use baton_privacy::Text;
use serde_json::Value;

use super::Scope;
use crate::ledger::Delivery;

/// A built-in message. An agent's `MESSAGES` can replace any of them by its key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stock {
    Error,
    Blocked,
    GuardrailBlocked,
    Complete,
    Clarify,
    Prompting,
    NeedsModel,
    ModelFailed,
    Unavailable,
    Escalated,
    Confirm,
    ConfirmAlso,
    ConfirmInferred,
    Cancelled,
    OfferQueued,
    Menu,
    Ask,
    OneAtATime,
    WholeList,
    OnlyOne,
    InDoubt,
    Repeated,
    AlreadyDone,
    OutcomeUnknown,
    ErrorAfterEffect,
    NotApproved,
    BranchFailed,
    CannotChange,
    WhichField,
    MenuLabel,
    Guess,
    TakenAs,
    Changed,
    NotChanged,
    Yes,
    No,
    PersonButton,
    NoPerson,
    Dropped,
    StartingOver,
    AnythingElse,
    GoBack,
    FirstThis,
    Later,
    OfferLater,
    CannotAnswer,
    NotInArticles,
    Source,
    Pause,
    Repeat,
    CannotSkip,
    Greeting,
    Welcome,
    Goodbye,
    GoodbyeForNow,
    Held,
    HeldForRetry,
    DidYouMean,
    Abilities,
    OfferPerson,
    RemoteWorking,
    NotPassedOn,
    /// These rotate through three wordings. The number is how often the message has been said.
    WaitingForPerson(u32),
    Hint(u32),
    /// In place of `Hint`, where there is no request to cancel.
    IdleHint(u32),
    /// Why an answer was refused, by the kind of field.
    Invalid(&'static str),
}

impl Stock {
    fn key(self) -> &'static str {
        match self {
            Stock::Error => "error_default",
            Stock::Blocked => "constraint_blocked",
            Stock::GuardrailBlocked => "guardrail_blocked",
            Stock::Complete => "conversation_complete",
            Stock::Clarify => "clarify",
            Stock::Prompting => "prompting",
            Stock::NeedsModel => "model_unavailable",
            Stock::ModelFailed => "llm_error",
            Stock::Unavailable => "invalid_handoff",
            Stock::RemoteWorking => "remote_working",
            Stock::NotPassedOn => "remote_not_passed_on",
            Stock::Escalated => "escalation_format",
            Stock::Confirm => "tool_confirmation_request",
            Stock::ConfirmAlso => "tool_confirmation_also",
            Stock::ConfirmInferred => "gather_infer_confirm",
            Stock::Cancelled => "tool_cancelled",
            Stock::InDoubt => "tool_outcome_unknown",
            Stock::Repeated => "tool_repeat",
            Stock::AlreadyDone => "tool_already_done",
            Stock::OutcomeUnknown => "tool_unconfirmed",
            Stock::ErrorAfterEffect => "error_after_effect",
            Stock::NotApproved => "escalation_not_approved",
            Stock::OfferQueued => "multi_intent_offer",
            Stock::Menu => "multi_intent_menu",
            Stock::BranchFailed => "fan_out_failed",
            Stock::Ask => "gather_prompt",
            Stock::OneAtATime => "gather_one_at_a_time",
            Stock::OnlyOne => "gather_only_one",
            Stock::WholeList => "gather_whole_list",
            Stock::CannotChange => "gather_cannot_change",
            Stock::WhichField => "gather_which_field",
            Stock::MenuLabel => "multi_intent_menu_label",
            Stock::Guess => "gather_guess",
            Stock::Changed => "gather_changed",
            Stock::NotChanged => "gather_not_changed",
            Stock::TakenAs => "gather_taken_as",
            Stock::Yes => "button_yes",
            Stock::No => "button_no",
            Stock::PersonButton => "button_person",
            Stock::NoPerson => "repair_no_person",
            Stock::Dropped => "repair_cancelled",
            Stock::StartingOver => "repair_start_over",
            Stock::AnythingElse => "repair_anything_else",
            Stock::GoBack => "repair_go_back",
            Stock::FirstThis => "repair_first_this",
            Stock::Later => "repair_later",
            Stock::OfferLater => "repair_offer_later",
            Stock::CannotAnswer => "repair_side_question",
            Stock::NotInArticles => "knowledge_no_answer",
            Stock::Source => "knowledge_source",
            Stock::Pause => "repair_pause",
            Stock::Repeat => "repair_repeat",
            Stock::CannotSkip => "repair_skip",
            Stock::Greeting => "repair_greeting",
            Stock::Welcome => "repair_thanks",
            Stock::Goodbye => "repair_goodbye",
            Stock::GoodbyeForNow => "repair_goodbye_unfinished",
            Stock::Held => "repair_held",
            Stock::HeldForRetry => "repair_held_retry",
            Stock::DidYouMean => "repair_did_you_mean",
            Stock::Abilities => "repair_abilities",
            Stock::OfferPerson => "repair_offer_person",
            Stock::Hint(count) => ["repair_hint", "repair_hint_2", "repair_hint_3"][count as usize % 3],
            Stock::IdleHint(count) => {
                ["repair_idle_hint", "repair_idle_hint_2", "repair_idle_hint_3"][count as usize % 3]
            }
            Stock::WaitingForPerson(count) => {
                ["escalation_waiting", "escalation_waiting_2", "escalation_waiting_3"][count as usize % 3]
            }
            Stock::Invalid("time") => "gather_invalid_time",
            Stock::Invalid("phone") => "gather_invalid_phone",
            Stock::Invalid("email") => "gather_invalid_email",
            Stock::Invalid("number") => "gather_invalid_number",
            Stock::Invalid("currency") => "gather_invalid_currency",
            Stock::Invalid("range") => "gather_invalid_range",
            Stock::Invalid("boolean") => "gather_invalid_boolean",
            Stock::Invalid("date") => "gather_invalid_date",
            Stock::Invalid("birth") => "gather_invalid_birth_date",
            Stock::Invalid("datetime") => "gather_invalid_datetime",
            Stock::Invalid("option") => "gather_invalid_option",
            Stock::Invalid("lookup") => "gather_not_in_table",
            Stock::Invalid("future") => "gather_date_not_in_future",
            Stock::Invalid("past") => "gather_date_not_in_past",
            Stock::Invalid(_) => "gather_invalid_value",
        }
    }

    /// The more general key to fall back on: an author's `error_default` also replaces `llm_error`.
    fn wider_key(self) -> Option<&'static str> {
        match self {
            Stock::ModelFailed => Some(Stock::Error.key()),
            Stock::NotInArticles => Some(Stock::CannotAnswer.key()),
            Stock::Invalid("birth" | "datetime") => Some(Stock::Invalid("date").key()),
            Stock::WaitingForPerson(_) => Some(Stock::WaitingForPerson(0).key()),
            Stock::Hint(_) | Stock::IdleHint(_) => Some(Stock::Hint(0).key()),
            _ => None,
        }
    }
}

const TRANSLATIONS: [(&str, &str); 7] = [
    ("en", include_str!("../../lines/en.json")),
    ("es", include_str!("../../lines/es.json")),
    ("de", include_str!("../../lines/de.json")),
    ("fr", include_str!("../../lines/fr.json")),
    ("it", include_str!("../../lines/it.json")),
    ("pt", include_str!("../../lines/pt.json")),
    ("nl", include_str!("../../lines/nl.json")),
];

type Lines = HashMap<String, Template>;

/// `None` for a language that Baton has no lines in.
fn lines_in(tag: &str) -> Option<&'static Lines> {
    static PARSED: [OnceLock<Lines>; TRANSLATIONS.len()] = [const { OnceLock::new() }; TRANSLATIONS.len()];
    let language = tag.split(['-', '_']).next()?;
    let index = TRANSLATIONS.iter().position(|(own, _)| own.eq_ignore_ascii_case(language))?;
    Some(PARSED[index].get_or_init(|| {
        let texts: HashMap<String, String> = serde_json::from_str(TRANSLATIONS[index].1).unwrap_or_default();
        texts.into_iter().map(|(key, text)| (key, Template::parse(&text).unwrap_or_default())).collect()
    }))
}

impl<'a> Scope<'a> {
    fn own_wording(&self, stock: Stock) -> Option<&'a Template> {
        self.authored(stock.key()).or_else(|| self.authored(stock.wider_key()?))
    }

    /// Whether the line can be said in the user's language.
    pub fn can_word(&self, stock: Stock) -> bool {
        self.language().is_none_or(|tag| lines_in(tag).is_some()) || self.own_wording(stock).is_some()
    }

    pub fn stock(&mut self, stock: Stock, values: &[(&str, Value)]) -> Text {
        let built_in =
            self.language().and_then(lines_in).or_else(|| lines_in("en")).and_then(|lines| lines.get(stock.key()));
        let mut wordings = self.own_wording(stock).into_iter().chain(built_in);
        wordings.find_map(|wording| self.render_with(wording, values)).unwrap_or_default()
    }

    /// `None` if the template fails.
    pub fn render_with(&mut self, template: &Template, values: &[(&str, Value)]) -> Option<Text> {
        let outer = self.locals.len();
        self.locals.extend(values.iter().map(|(name, value)| (name.to_string(), value.clone())));
        let rendered = self.render(template).ok().map(|(text, _)| text);
        self.locals.truncate(outer);
        rendered
    }

    pub fn say_stock(&mut self, stock: Stock) {
        let text = self.stock(stock, &[]);
        self.say_text(text);
    }

    /// Says that something failed. The usual message invites another try, so after a side effect a different one is
    /// used.
    pub fn say_failure(&mut self, stock: Stock) {
        self.tell_of_effects();
        let asked_for = || self.out.effects.iter().filter(|effect| effect.action.is_some());
        if asked_for().any(|effect| effect.delivery == Delivery::Unknown) {
            return;
        }
        let has_acted = asked_for().any(|effect| effect.delivery == Delivery::Done);
        self.say_stock(if has_acted { Stock::ErrorAfterEffect } else { stock });
    }

    /// After a failure, says what has been done in this turn, and what may have been.
    pub fn tell_of_effects(&mut self) {
        self.tell_of(Delivery::Done, Stock::AlreadyDone);
        self.tell_of_unknown_effects();
    }

    /// When a request is called off, says what had been done for it in earlier turns.
    pub fn tell_of_request(&mut self) {
        let acted = std::mem::take(&mut self.thread.run.acted);
        for (is_done, stock) in [(true, Stock::AlreadyDone), (false, Stock::OutcomeUnknown)] {
            let is_news =
                |action: &String| self.out.effects.iter().all(|effect| effect.action.as_ref() != Some(action));
            let actions = acted.iter().filter(|own| own.1 == is_done && is_news(&own.0)).map(|own| own.0.clone());
            self.say_actions(stock, &Vec::from_iter(actions));
        }
    }

    pub fn tell_of_unknown_effects(&mut self) {
        self.tell_of(Delivery::Unknown, Stock::OutcomeUnknown);
    }

    fn tell_of(&mut self, delivery: Delivery, stock: Stock) {
        // A delegate's replies do not reach the user, so its caller reports the effects.
        if self.is_delegate() {
            return;
        }
        let mut actions = Vec::new();
        for effect in self.out.effects.iter_mut().filter(|effect| effect.delivery == delivery && !effect.is_told) {
            effect.is_told = true;
            actions.extend(effect.action.clone());
        }
        actions.dedup();
        self.say_actions(stock, &actions);
    }

    fn say_actions(&mut self, stock: Stock, actions: &[String]) {
        if !actions.is_empty() {
            let text = self.stock(stock, &[("action", Text::literal(&actions.join("; ")).into())]);
            self.say_text(text);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use super::*;

    #[test]
    fn every_language_has_every_line_with_the_same_placeholders() {
        let placeholders = |language: &str| {
            let of = |line: &Template| {
                BTreeSet::from_iter(line.source.split("{{").skip(1).map(|own| own.split("}}").next().map(String::from)))
            };
            BTreeMap::from_iter(
                lines_in(language).unwrap().iter().map(|(key, line)| (key, (of(line), line.source.is_empty()))),
            )
        };
        let english = placeholders("en");
        assert!(english.len() > 50 && english.values().all(|(_, is_empty)| !is_empty));
        for (language, _) in TRANSLATIONS {
            assert_eq!(placeholders(language), english, "{language}");
        }
    }

    #[test]
    fn each_key_in_the_code_has_a_line_and_each_line_a_key() {
        let code = include_str!("stock.rs");
        let table = &code[code.find("fn key(").unwrap()..code.find("fn wider_key(").unwrap()];
        let keys = table
            .split("=>")
            .skip(1)
            .flat_map(|arm| arm.split("Stock::").next().unwrap().split('"').skip(1).step_by(2));
        assert_eq!(BTreeSet::from_iter(keys), lines_in("en-GB").unwrap().keys().map(String::as_str).collect());
    }
}
