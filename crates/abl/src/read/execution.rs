//! `EXECUTION`: models, limits, timeouts and the classifier pipeline.

use std::collections::BTreeMap;

use super::Reader;
use super::keys::Entries;
use crate::program::{Execution, Pipeline};
use crate::reference;
use crate::syntax::Node;

impl Reader<'_> {
    pub(super) fn execution(&mut self, node: Node) {
        let entries = self.block(node, &reference::EXECUTION);
        let timeouts = self.optional_block(&entries, "timeouts", &reference::TIMEOUTS);
        let defaults = Execution::default();
        let mut count = |key, most, default| self.count(entries.get(key), 1..=most).map_or(default, |n| n as usize);
        let max_reasoning_iterations = count("max_reasoning_iterations", 50, defaults.max_reasoning_iterations);
        let max_flow_iterations = count("max_flow_iterations", 1_000, defaults.max_flow_iterations);
        // The key counts turns, each a message and its reply.
        let history_window = 2 * count("conversation_history_window", 100, defaults.history_window / 2);
        let thinking_budget = self.count(entries.get("thinking_budget"), 1_024..=200_000).unwrap_or(2_048);
        let models = entries.get("models").map(|models| self.models(models)).unwrap_or_default();
        if let Some(mode) = entries.get("concurrency").filter(|mode| !self.word(*mode).eq_ignore_ascii_case("serial")) {
            self.unsupported(mode.value_span(), "a conversation's messages other than one at a time", "write `serial`");
        }
        // Both hold whatever they are set to.
        self.flag_or(entries.get("guardrail_builtins"), true);
        self.flag_or(entries.get("escalation_recheck_after_tools"), true);
        self.agent.execution = Execution {
            model: entries.get("model").map(|model| self.word(model).into()),
            models,
            fallback_model: entries.get("fallback_model").map(|model| self.word(model).into()),
            temperature: entries.get("temperature").and_then(|node| self.fraction(node)),
            max_tokens: self.count(entries.get("max_tokens"), 1..=1_000_000),
            thinking_budget: self.flag_or(entries.get("enable_thinking"), false).then_some(thinking_budget),
            tool_timeout_ms: self
                .timeout(entries.get("tool_timeout").or(timeouts.get("tool_timeout_ms")), 1)
                .unwrap_or(defaults.tool_timeout_ms),
            model_timeout_ms: self
                .timeout(entries.get("llm_timeout").or(timeouts.get("llm_timeout_ms")), 1)
                .unwrap_or(defaults.model_timeout_ms),
            max_reasoning_iterations,
            max_flow_iterations,
            history_window,
            inline_gather: self.flag_or(entries.get("inline_gather"), false),
            pipeline: entries.get("pipeline").and_then(|pipeline| self.pipeline(pipeline)),
        };
    }

    fn models(&mut self, node: Node) -> BTreeMap<String, String> {
        let mut models = BTreeMap::new();
        for entry in self.named(node) {
            let operation = self.key_of(entry, &reference::MODELS).map(reference::Key::name);
            if operation.is_none() {
                self.warning(
                    "UNSUPPORTED",
                    entry.name_span(),
                    format!("Baton has no work of the kind `{}`", entry.name()),
                )
                .suggest(entry.name(), reference::MODELS.names())
                .or_help("set `model` for all kinds");
            }
            models.insert(operation.unwrap_or(entry.name()).into(), self.word(entry).into());
        }
        models
    }

    pub(super) fn optional_block<'n>(
        &mut self,
        entries: &Entries<'n>,
        key: &str,
        keys: &'static reference::Keys,
    ) -> Entries<'n> {
        entries.get(key).map(|node| self.block(node, keys)).unwrap_or_default()
    }

    fn pipeline(&mut self, node: Node) -> Option<Pipeline> {
        let entries = self.block(node, &reference::PIPELINE);
        // The classifier runs in process, so it always finishes before a model is called.
        self.choice(entries.get("mode"), &[("parallel", ()), ("sequential", ())]);
        let short = self.optional_block(&entries, "shortCircuit", &reference::SHORT_CIRCUIT);
        let veto = self.optional_block(&entries, "keywordVeto", &reference::KEYWORD_VETO);
        let filter = self.optional_block(&entries, "toolFilter", &reference::TOOL_FILTER);
        let bridge = &reference::INTENT_BRIDGE;
        let bridge = self.optional_block(&entries, "intentBridge", bridge);
        let parent = self.optional_block(&entries, "parentReturn", &reference::PARENT_RETURN);
        let [short_on, veto_on, filter_on, bridge_on] =
            [&short, &veto, &filter, &bridge].map(|block| self.flag_or(block.get("enabled"), true));
        let mut threshold =
            |node: Option<Node>, default| node.and_then(|node| self.fraction(node)).unwrap_or(default) as f32;
        let programmatic = threshold(bridge.get("programmaticThreshold"), 0.85);
        let confidence = threshold(short.get("confidenceThreshold"), programmatic.into());
        let guided = threshold(bridge.get("guidedThreshold"), 0.5);
        let parent_return = threshold(parent.get("minConfidence"), 0.85);
        // An ambiguous reply never leaves a child, whatever this says.
        self.flag_or(parent.get("ignoreAmbiguous"), true);
        let pipeline = Pipeline {
            short_circuit: short_on.then_some(confidence),
            veto_keywords: self.strings(veto.get("keywords")).into_iter().filter(|_| veto_on).collect(),
            guided_threshold: bridge_on.then_some(guided),
            max_tools: filter_on.then_some(self.count(filter.get("maxTools"), 1..=128).unwrap_or(6) as usize),
            declines_out_of_scope: self.flag_or(bridge.get("outOfScopeDecline"), true) && bridge_on,
            reports_several_intents: self.flag_or(bridge.get("multiIntentSignal"), true),
            parent_return,
        };
        self.flag_or(entries.get("enabled"), false).then_some(pipeline)
    }
}
