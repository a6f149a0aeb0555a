//! A reply's controls as a list, for a channel that can only show text.

use baton_privacy::Text;

use crate::{Message, Offer};

/// The id of the button that the runtime adds to offer a person.
pub(crate) const PERSON_BUTTON: &str = "_person";
/// An action whose value is a typed number. It picks from `numbered_choices`, and is otherwise a message.
pub const NUMBER_ACTION: &str = "_number";

/// A button, an option of a select, or an input.
#[derive(Debug, PartialEq)]
pub struct Choice<'m> {
    pub offer: &'m Offer,
    pub option: Option<&'m Text>,
    pub label: Text,
}

/// Reads "2", "2." and "2)".
pub fn choice_number(text: &str) -> Option<usize> {
    let digits = text.trim().trim_end_matches(['.', ')']);
    let number: u8 = digits.parse().ok()?;
    (number > 0 && number.to_string() == digits).then_some(number.into())
}

impl Message {
    pub fn choices(&self) -> impl Iterator<Item = Choice<'_>> {
        self.actions.iter().flat_map(|offer| {
            let whole = (offer.kind != "select").then(|| (None, offer.label.clone()));
            let options = offer.options.iter().map(|(value, label)| (Some(value), label.clone()));
            options.chain(whole).map(move |(option, label)| Choice { offer, option, label })
        })
    }

    /// The offer of a person has no number, since it may come with "How many nights?". Nor have labels such as "2"
    /// and "4", or buttons beside an input, where a typed number is an answer in itself.
    pub fn numbered_choices(&self) -> Vec<Choice<'_>> {
        let choices = Vec::from_iter(self.choices().filter(|choice| choice.offer.id != PERSON_BUTTON));
        let takes_numbers =
            |choice: &Choice| choice.offer.kind == "input" || choice_number(choice.label.as_stored()).is_some();
        if choices.iter().any(takes_numbers) { Vec::new() } else { choices }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_small_number_names_a_choice() {
        for (text, number) in [("2", Some(2)), (" 12. ", Some(12)), ("3)", Some(3))] {
            assert_eq!(choice_number(text), number, "{text}");
        }
        for text in ["0", "02", "+2", "2.5", "4821", "2 please", ""] {
            assert_eq!(choice_number(text), None, "{text}");
        }
    }
}
