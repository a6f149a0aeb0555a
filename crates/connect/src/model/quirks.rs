//! What earlier calls have shown about each model, such as a setting that it refuses. It is kept by tenant, so that one
//! tenant's calls cannot change another's requests.

use std::hash::Hash;
use std::time::Duration;

use baton_engine::ModelRequest;
use moka::sync::Cache;

use super::ModelTarget;
use super::workarounds::Workarounds;
use crate::CACHED;

/// How long this is remembered. The model behind a name can change.
const HABITS_LAST: Duration = Duration::from_secs(3_600);

/// Families with a model whose chat template writes the opening `<think>` itself.
const OPENED_BY_TEMPLATE: [&str; 9] = ["deepseek", "r1", "qwq", "qwen3", "think", "glm", "minimax", "nemotron", "kimi"];

/// The tenant, the model's name and its URL.
type Model = (String, String, Option<String>);
/// A temperature's bits and a thinking budget. They are part of the key, since a model may refuse one agent's and take
/// another's.
type Settings = (Option<u64>, Option<u32>);

pub(super) struct Quirks {
    workarounds: Cache<(Model, Settings), Workarounds>,
    guessed: Cache<(Model, Settings), ()>,
    /// Whether any reply began with reasoning that no opening tag marked.
    begins_inside: Cache<Model, bool>,
}

impl Default for Quirks {
    fn default() -> Quirks {
        Quirks { workarounds: for_a_while(), guessed: for_a_while(), begins_inside: for_a_while() }
    }
}

fn for_a_while<K: Eq + Hash + Send + Sync + 'static, V: Clone + Send + Sync + 'static>() -> Cache<K, V> {
    Cache::builder().max_capacity(CACHED).time_to_live(HABITS_LAST).build()
}

fn model(tenant: &str, target: &ModelTarget) -> Model {
    (tenant.into(), target.full_name(), target.url.clone())
}

fn settings(request: &ModelRequest) -> Settings {
    (request.temperature.map(f64::to_bits), request.thinking_budget)
}

impl Quirks {
    pub fn workarounds(&self, tenant: &str, target: &ModelTarget, request: &ModelRequest) -> Workarounds {
        self.workarounds.get(&(model(tenant, target), settings(request))).unwrap_or_default()
    }

    pub fn remember_workarounds(
        &self,
        tenant: &str,
        target: &ModelTarget,
        request: &ModelRequest,
        applied: Workarounds,
    ) {
        self.workarounds.insert((model(tenant, target), settings(request)), applied);
    }

    /// Records that leaving settings out fixed an error that named none, and returns whether that has happened before.
    pub fn has_guessed_before(&self, tenant: &str, target: &ModelTarget, request: &ModelRequest) -> bool {
        !self.guessed.entry((model(tenant, target), settings(request))).or_default().is_fresh()
    }

    /// Some models' text starts as reasoning, and only a `</think>` further on shows that. Such text cannot be streamed.
    /// The model's own replies decide, and before the first of them its name does.
    pub fn marks_its_reasoning(&self, tenant: &str, target: &ModelTarget) -> bool {
        let by_name = || {
            let name = target.name.to_lowercase();
            OPENED_BY_TEMPLATE.iter().any(|family| name.contains(family))
        };
        !self.begins_inside.get(&model(tenant, target)).unwrap_or_else(by_name)
    }

    pub fn note_reasoning(&self, tenant: &str, target: &ModelTarget, began_inside: bool) {
        let entry = self.begins_inside.entry(model(tenant, target));
        entry.and_upsert_with(|before| began_inside || before.is_some_and(|before| *before.value()));
    }
}
