//! `INTENTS`, `NLU` and `MULTI_INTENT`.

use super::Reader;
use crate::index::NameKind;
use crate::program::{Intent, KeywordUse, MultiIntent, Strategy};
use crate::reference;
use crate::syntax::Node;

impl Reader<'_> {
    pub(super) fn intents(&mut self, node: Node) {
        for entry in self.contents(node) {
            if self.key_of(entry, &reference::INTENTS).is_some() {
                self.keyword_use(entry);
                continue;
            }
            let name = entry.name();
            let details = self.entries(entry.children().collect(), &reference::INTENT);
            let description = details.get("DESCRIPTION").or(entry.key().map(|_| entry.alone()));
            let intent = Intent {
                description: description.map(|node| self.text(node)).unwrap_or_default().into(),
                examples: self.strings(details.get("EXAMPLES")),
                keywords: Vec::new(),
            };
            if self.agent.intents.contains_key(name) {
                self.warning("W462", entry.name_span(), format!("`{name}` is declared twice; the first one is used"));
            } else if self.check_name(name, entry.name_span()) {
                self.agent.intents.insert(name.into(), intent);
                self.define(NameKind::Intent, entry);
            }
        }
    }

    fn keyword_use(&mut self, node: Node) {
        self.agent.keyword_use = match self.word(node).to_lowercase().as_str() {
            "never" => KeywordUse::Never,
            "always" => KeywordUse::Always,
            "when_unavailable" => KeywordUse::WhenUnavailable,
            _ => {
                self.warning("W460", node.value_span(), "this value is unknown, so `when_unavailable` is used")
                    .help("use never, when_unavailable or always");
                KeywordUse::WhenUnavailable
            }
        };
    }

    pub(super) fn nlu(&mut self, node: Node) {
        let keys = &reference::NLU;
        let entries = self.block(node, keys);
        self.agent.brief.glossary = self.strings(entries.get("glossary"));
        for list in entries.all("categories").chain(entries.all("intents")) {
            for (span, item) in self.items(list, &reference::CATEGORY) {
                let Some(name) = self.required(&item, "NAME", span).map(|name| self.word(name)) else { continue };
                self.check_name(name, span);
                let (keywords, examples) = (self.strings(item.get("PATTERNS")), self.strings(item.get("EXAMPLES")));
                let description = item.get("DESCRIPTION").map(|node| self.text(node).to_owned());
                let intent = self.agent.intents.entry(name.into()).or_default();
                if intent.description.is_empty() {
                    intent.description = description.unwrap_or_else(|| keywords.join(", "));
                }
                intent.keywords.extend(keywords);
                intent.examples.extend(examples);
            }
        }
    }

    /// Checks the categories that conditions name, or takes them from there when none is declared.
    pub(super) fn finish_intents(&mut self) {
        let agent = &self.agent;
        let whens = agent.routes.iter().filter_map(|route| route.when.as_ref());
        let whens = whens.chain(agent.delegates.iter().filter_map(|delegate| delegate.when.as_ref()));
        let whens =
            whens.chain(agent.escalate.iter().flat_map(|escalate| &escalate.triggers).map(|trigger| &trigger.when));
        let named: Vec<_> = whens
            .flat_map(|when| {
                when.expr
                    .iter()
                    .flat_map(|expr| expr.compared_with("intent.category"))
                    .map(|name| (name.to_owned(), when.span))
            })
            .collect();
        if agent.intents.is_empty() && !named.is_empty() {
            let stock = [
                ("greeting", "Hello, hi, good morning."),
                ("farewell", "Goodbye, bye."),
                ("escalation", "Talk to a human person."),
            ];
            self.agent.intents.extend(named.into_iter().map(|(name, _)| (name, Intent::default())));
            self.agent.intents.extend(
                stock.map(|(name, text)| (name.into(), Intent { description: text.into(), ..Intent::default() })),
            );
            return;
        }
        for (name, span) in named.into_iter().filter(|(name, _)| !self.agent.intents.contains_key(name)) {
            self.diagnostics
                .warning(
                    "UNDECLARED_INTENT_CATEGORY",
                    span,
                    format!("no intent is named `{name}`, so this test never matches"),
                )
                .suggest(&name, self.agent.intents.keys().map(String::as_str))
                .or_help("declare it under `INTENTS`");
        }
    }

    pub(super) fn multi_intent(&mut self, node: Node) {
        let keys = &reference::MULTI_INTENT;
        let entries = self.block(node, keys);
        let strategies = [
            ("parallel", Strategy::Parallel),
            ("sequential", Strategy::Sequential),
            ("disambiguate", Strategy::Disambiguate),
            ("primary_queue", Strategy::PrimaryQueue),
            ("auto", Strategy::Sequential),
        ];
        let strategy = self.choice(entries.get("strategy"), &strategies).unwrap_or(Strategy::PrimaryQueue);
        // The classifier never knows how two requests relate, so a parallel plan follows this key.
        let when_unknown = self.choice(entries.get("unknown_relationship_strategy"), &strategies[..3]);
        let threshold = entries.get("confidence_threshold").and_then(|node| Some((self.number(node)?, node)));
        if let Some((_, node)) = threshold.filter(|(threshold, _)| !(0.0..=1.0).contains(threshold)) {
            self.error(
                "MULTI_INTENT_INVALID_CONFIDENCE_THRESHOLD",
                node.value_span(),
                "the threshold is a number from 0 to 1",
            );
        }
        let settings = MultiIntent {
            strategy: when_unknown.filter(|_| strategy == Strategy::Parallel).unwrap_or(strategy),
            max_intents: self.count(entries.get("max_intents"), 1..=10).unwrap_or(3) as usize,
            confidence_threshold: threshold.map_or(0.6, |(threshold, _)| threshold as f32),
            queue_max_age_ms: self.count(entries.get("queue_max_age_ms"), 0..=3_600_000).unwrap_or(600_000).into(),
        };
        let is_enabled = self.flag_or(entries.get("enabled"), true);
        self.agent.multi_intent = is_enabled.then_some(settings);
        self.agent.takes_one_request = !is_enabled;
    }
}
