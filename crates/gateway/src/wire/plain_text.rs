//! For channels that have no controls, such as SMS: choices become numbered lines, and a number picks one.

use baton_engine::{Input, NUMBER_ACTION, Role};
use baton_privacy::Text;
use baton_router::TurnView;

use crate::http::problem::ApiResult;
use crate::http::validate::checked_message;
use crate::wire::message::Message;

/// A turn's replies, each with its choices written under its text.
pub(crate) fn replies(turn: &TurnView, for_user: bool) -> Vec<Message> {
    replies_of([turn], for_user)
}

/// The same for several turns that the customer gets at once.
pub(crate) fn replies_of<'t>(turns: impl IntoIterator<Item = &'t TurnView>, for_user: bool) -> Vec<Message> {
    let of_turn = |turn: &'t TurnView| turn.events().filter_map(move |(_, event)| Some((turn, event.message()?)));
    let messages =
        Vec::from_iter(turns.into_iter().flat_map(of_turn).filter(|(_, message)| message.role != Role::User));
    // A number has to mean one thing, so only the last list has them.
    let numbered = messages.iter().rposition(|(_, message)| !message.numbered_choices().is_empty());
    let written = |(place, (turn, message)): (usize, (&TurnView, &baton_engine::Message))| {
        let show = |text: &Text| turn.show(text, for_user).into_owned();
        let mut reply = Message::of(message, show);
        reply.text = with_choices(message, Some(place) == numbered, show);
        reply.tree.clear();
        reply
    };
    messages.into_iter().enumerate().map(written).collect()
}

/// What a customer typed. The engine decides whether a number is a choice, since it knows what is still on offer.
pub(crate) fn input(text: String) -> ApiResult<Input> {
    let text = checked_message(text)?;
    Ok(match baton_engine::choice_number(&text) {
        Some(_) => Input::Action { id: NUMBER_ACTION.into(), value: Some(text) },
        None => Input::Message { text },
    })
}

fn with_choices(message: &baton_engine::Message, has_numbers: bool, show: impl Fn(&Text) -> String) -> String {
    let text = show(&message.text);
    let numbered = if has_numbers { message.numbered_choices() } else { Vec::new() };
    let numbered_lines = numbered.iter().zip(1..).map(|(choice, number)| format!("{number}. {}", show(&choice.label)));
    let mut lines = Vec::from_iter(numbered_lines);
    // Some replies list their choices themselves.
    if text.contains(&lines.join("\n")) {
        lines.clear();
    }
    let others = message.choices().filter(|choice| !numbered.contains(choice));
    lines.extend(others.map(|choice| format!("- {}", show(&choice.label))));
    let parts = [text, lines.join("\n")];
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n\n")
}

#[cfg(test)]
mod tests {
    use baton_engine::Offer;

    use super::*;

    fn written(text: &str, buttons: &[(&str, &str)], has_numbers: bool) -> String {
        let button = |(id, label): &(&str, &str)| Offer {
            kind: "button".into(),
            id: id.to_string(),
            label: Text::literal(label),
            value: None,
            options: Vec::new(),
        };
        let actions = buttons.iter().map(button).collect();
        let message = baton_engine::Message { text: Text::literal(text), actions, ..Default::default() };
        with_choices(&message, has_numbers, |text| text.as_stored().into())
    }

    #[test]
    fn choices_are_numbered_unless_a_number_could_mean_something_else() {
        let drinks = [("tea", "Tea"), ("milk", "Milk")];
        assert_eq!(written("Which?", &drinks, true), "Which?\n\n1. Tea\n2. Milk");
        assert_eq!(written("", &drinks, true), "1. Tea\n2. Milk");
        assert_eq!(written("Which?", &drinks, false), "Which?\n\n- Tea\n- Milk");
        assert_eq!(written("Which?\n1. Tea\n2. Milk", &drinks, true), "Which?\n1. Tea\n2. Milk");
        assert_eq!(written("Seats?", &[("two", "2"), ("four", "4")], true), "Seats?\n\n- 2\n- 4");
        assert_eq!(written("Nights?", &[("_person", "Talk to a person")], true), "Nights?\n\n- Talk to a person");
        assert_eq!(written("Hello", &[], true), "Hello");
    }
}
