//! Non-interference: two runs that differ only in what the routes withhold give the far side the same bytes.

mod cases;
mod receipts;

use self::cases::{Ending, Run, Style, cases, value};
use crate::support::*;

/// Everything that the far side received.
fn far_side(ending: Ending, run: &Run) -> String {
    match ending {
        Ending::Desk | Ending::RemoteEscalates => {
            let case = run.desk.as_ref().unwrap();
            let numbers = case.messages.spans().iter().flat_map(|(start, end)| *start..*end);
            let messages = Vec::from_iter(numbers.map(|number| run.talk.message(number)));
            baton_privacy::rewrite(&json!([case, messages]).to_string(), |token, out| *out += token.label).into()
        }
        Ending::Remote => {
            let message = &run.remote.requests()[0].json["params"]["message"];
            json!([message["parts"], message["metadata"]]).to_string()
        }
        Ending::Rest { .. } => {
            assert_eq!(run.remote.requests().len(), 2);
            run.remote.requests().iter().map(|request| request.text()).collect()
        }
        _ => run.model.text_seen_by("Far"),
    }
}

#[tokio::test]
async fn what_a_route_withholds_cannot_change_what_the_far_side_receives() {
    for case in cases() {
        let allowed = case.allowed();
        let first = case.run(Style::Quiet, &|origin| value(origin, 0)).await;
        let second = case.run(Style::Quiet, &|origin| value(origin, usize::from(!allowed.contains(&origin)))).await;
        let text = &first.project;
        let (first, second) = (far_side(case.ending, &first), far_side(case.ending, &second));
        assert!(first == second, "{case:#?}\n{text}\n{first}\n{second}");
        // The other direction keeps the test honest: all that is allowed does arrive.
        assert!(allowed.iter().all(|origin| first.contains(&value(*origin, 0))), "{allowed:?}\n{text}\n{first}");
    }
}
