//! Which of an agent's routes and triggers its author meant for a user who wants a person.

use baton_abl::Program;
use baton_abl::program::{Agent, When};
use baton_nlu::{Classifier, Verdict};

use super::Understanding;

/// Each is put to the agent's own classifiers, since authors name such an intent in many ways.
const REQUESTS: [&str; 5] = [
    "I am asking for a person",
    "I want to talk to a human",
    "let me speak to a live agent",
    "connect me to a real person",
    "escalate to a representative",
];

/// The index of the route, and that of the trigger.
pub(super) fn find(program: &Program, agent: &Agent, understanding: &Understanding) -> (Option<usize>, Option<usize>) {
    let verdicts = |classifier: &Classifier| {
        REQUESTS.map(|request| classifier.classify(request)).into_iter().filter(|own| own.clear)
    };
    let by_intent = understanding.intents.iter().flat_map(|classifier| verdicts(classifier));
    let by_intent =
        Vec::from_iter(by_intent.filter_map(|verdict| Some((agent.intents.get_index(verdict.best)?.0, verdict))));
    let by_phrase = understanding
        .phrases
        .iter()
        .flat_map(|(phrases, own)| verdicts(own).map(|verdict| (&phrases[verdict.best], verdict)));
    let by_phrase = Vec::from_iter(by_phrase);
    let matches = |when: &When| {
        let intents = Vec::from_iter(when.expr.iter().flat_map(|expr| expr.compared_with("intent.category")));
        let named = by_intent.iter().filter(|(name, _)| intents.contains(&name.as_str()));
        let said = by_phrase.iter().filter(|(phrase, _)| when.phrase.as_ref() == Some(phrase));
        Vec::<Verdict>::from_iter(named.chain(said).map(|(_, verdict)| *verdict))
    };
    let route = agent.routes.iter().position(|route| {
        let found = route.when.as_ref().map(matches).unwrap_or_default();
        // A merely similar intent, such as booking an adviser, counts only if its agent can call for a person.
        let target = program.agents.get(&route.to.name);
        let (reaches_one, only_escalates) =
            (target.is_some_and(Agent::has_desk), target.is_some_and(Agent::only_escalates));
        found.iter().any(|verdict| verdict.sure)
            || (reaches_one && found.len() > 1)
            || (only_escalates && !found.is_empty())
    });
    let mut triggers = agent.escalate.iter().flat_map(|escalate| &escalate.triggers);
    (route, triggers.position(|trigger| !matches(&trigger.when).is_empty()))
}
