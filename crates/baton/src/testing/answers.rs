//! What a tool or a remote agent answers, as tests and `mocks.yaml` write it under `tools`.

use baton_abl::value::{equal, to_text};
use baton_engine::{ErrorCodes, Failure, FailureKind, RemoteReply, RemoteRequest, RemoteTask};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::case::RemoteAnswer;

/// A result, or `{$fail: KIND}` with an optional `status` and `body`.
pub type Answer = Result<Value, Failure>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenFailure {
    #[serde(rename = "$fail")]
    kind: FailureKind,
    status: Option<u16>,
    #[serde(default)]
    body: Value,
}

impl From<WrittenFailure> for Failure {
    fn from(WrittenFailure { kind, status, body }: WrittenFailure) -> Failure {
        let detail =
            status.map_or("its mock made this call fail".into(), |status| format!("the reply had status {status}"));
        let codes = Some(ErrorCodes { status, ..ErrorCodes::default() }.into());
        Failure { said: to_text(&body).into(), codes, ..Failure::new(kind, detail) }
    }
}

/// All that one tool answers. A plain result is one case that always fits.
pub struct Answers(Vec<Case>);

struct Case {
    when: Map<String, Value>,
    then: Then,
}

pub enum Then {
    Always(Answer),
    /// `{$each: [...]}`: one for each call.
    InTurn(Vec<Answer>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a case with `when` and `then`")]
struct WrittenCase {
    #[serde(default)]
    when: Map<String, Value>,
    then: Value,
}

const DIRECTIVES: [&str; 3] = ["$cases", "$each", "$fail"];

fn answer(written: &Value) -> Result<Answer, String> {
    if written.get("$fail").is_some() {
        let failure = WrittenFailure::deserialize(written).map_err(|error| format!("`$fail`: {error}"))?;
        return Ok(Err(failure.into()));
    }
    // A result may have such keys of its own, as `$ref`, so only what is close to a directive is taken for one.
    for key in written.as_object().into_iter().flat_map(Map::keys).filter(|key| key.starts_with('$')) {
        match baton_abl::closest(key, DIRECTIVES) {
            Some(directive) if directive == key => return Err(format!("`{key}` cannot stand here")),
            Some(directive) => return Err(format!("`{key}` is unknown; did you mean `{directive}`?")),
            None => {}
        }
    }
    Ok(Ok(written.clone()))
}

fn then(written: &Value) -> Result<Then, String> {
    match written.get("$each") {
        None => answer(written).map(Then::Always),
        Some(Value::Array(each)) => each.iter().map(answer).collect::<Result<_, _>>().map(Then::InTurn),
        Some(_) => Err("`$each` takes a list".into()),
    }
}

/// Case is ignored, since people type `a-1001` for `A-1001`. Of an object, only the keys that are given must fit.
fn fits(wanted: &Value, given: &Value) -> bool {
    match (wanted, given) {
        (Value::String(wanted), Value::String(given)) => wanted.to_lowercase() == given.to_lowercase(),
        (Value::Object(wanted), Value::Object(_)) => wanted.iter().all(|(key, part)| fits(part, &given[key])),
        _ => equal(wanted, given),
    }
}

impl Answers {
    pub fn parse(written: &Value) -> Result<Answers, String> {
        let cases = match written.get("$cases") {
            Some(cases) => Vec::<WrittenCase>::deserialize(cases).map_err(|error| format!("`$cases`: {error}"))?,
            None => vec![WrittenCase { when: Map::new(), then: written.clone() }],
        };
        if cases.iter().rev().skip(1).any(|case| case.when.is_empty()) {
            return Err("a case with no `when` fits every call, so it must come last".into());
        }
        let case = |written: WrittenCase| Ok(Case { then: then(&written.then)?, when: written.when });
        cases.into_iter().map(case).collect::<Result<_, _>>().map(Answers)
    }

    /// The first case that fits the call, with its place in the list.
    pub fn case_for(&self, arguments: &Value) -> Option<(usize, &Then)> {
        let is_fitting = |case: &Case| case.when.iter().all(|(name, wanted)| fits(wanted, &arguments[name]));
        self.0.iter().enumerate().find(|(_, case)| is_fitting(case)).map(|(place, case)| (place, &case.then))
    }

    /// The arguments that some case tests.
    pub fn tested(&self) -> impl Iterator<Item = &String> {
        self.0.iter().flat_map(|case| case.when.keys())
    }

    pub fn results(&self) -> impl Iterator<Item = &Value> {
        self.0.iter().flat_map(|case| case.then.all()).flatten()
    }
}

impl Then {
    pub fn all(&self) -> &[Answer] {
        match self {
            Then::Always(answer) => std::slice::from_ref(answer),
            Then::InTurn(answers) => answers,
        }
    }
}

/// A remote agent's arguments are its handoff object, which only its first message has.
pub fn remote_arguments(request: &RemoteRequest) -> Value {
    request.handoff().map_or(json!({}), |(object, _)| object.clone())
}

pub fn remote_reply(result: &Value) -> Result<RemoteReply, String> {
    let advice = |error| format!("a remote agent answers `{{say, values, continues, working, escalate}}`: {error}");
    let RemoteAnswer { say, values, continues, working, escalate } =
        RemoteAnswer::deserialize(result).map_err(advice)?;
    let open_task = (continues || working).then(RemoteTask::default);
    Ok(RemoteReply { text: say, return_values: values, open_task, is_working: working, escalation: escalate })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_case_that_fits_wins() {
        let answers = Answers::parse(&json!({"$cases": [
            {"when": {"id": "A-1", "code": 4711}, "then": 0},
            {"when": {"id": "A-1"}, "then": 1},
            {"when": {"to": {"city": "Åre"}}, "then": 2},
            {"then": 3},
        ]}))
        .unwrap();
        for (arguments, expected) in [
            (json!({"id": "a-1", "code": "4711", "more": true}), 0),
            (json!({"id": "A-1", "code": "4712"}), 1),
            (json!({"to": {"city": "åre", "street": "Main"}}), 2),
            (json!({"id": "A-10", "to": "Åre"}), 3),
        ] {
            assert_eq!(answers.case_for(&arguments).map(|(place, _)| place), Some(expected), "{arguments}");
        }
    }

    #[test]
    fn a_mistake_is_not_taken_for_a_result() {
        for (written, complaint) in [
            (json!({"$case": []}), "did you mean `$cases`"),
            (json!({"$cases": [{"when": {"id": 1}}]}), "missing field `then`"),
            (json!({"$cases": [{"then": 1}, {"when": {"id": 1}, "then": 2}]}), "must come last"),
            (json!({"$each": [{"$cases": []}]}), "cannot stand here"),
            (json!({"$each": 2}), "takes a list"),
            (json!({"$fail": "down"}), "unreachable"),
        ] {
            let problem = Answers::parse(&written).err().unwrap_or_default();
            assert!(problem.contains(complaint), "{written}: {problem}");
        }
        assert!(Answers::parse(&json!({"$ref": "#/order"})).is_ok());
    }
}
