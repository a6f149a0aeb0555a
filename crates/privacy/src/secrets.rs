//! Finds copies of a conversation's sensitive answers, which no detector would know.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use serde_json::Value;

use crate::detect::is_in_word;
use crate::text::{Piece, Text, pieces};
use crate::{Entry, Found, Vault};

/// Shorter values, such as "no" or "12", occur in ordinary text.
const SHORTEST_SOUGHT: usize = 3;
const MOST_SOUGHT: usize = 256;

#[derive(Clone, Debug, Default)]
pub(crate) struct Secrets {
    /// By id, each secret in lower case: as it is, then in its other forms.
    forms: BTreeMap<u32, Vec<String>>,
    /// The ids of secrets that are too short to search for, such as "no", by their field's name.
    common: HashMap<String, Vec<u32>>,
}

impl Secrets {
    pub fn add(&mut self, id: u32, entry: &Entry) {
        if entry.value.is_boolean() || entry.text().trim().len() < SHORTEST_SOUGHT {
            self.common.entry(entry.label.clone()).or_default().push(id);
        } else {
            self.forms.insert(id, forms_of(lowered_in_place(entry.text().trim())));
        }
        if self.forms.len() > MOST_SOUGHT {
            self.forms.pop_first();
        }
    }

    pub fn remove(&mut self, id: u32) {
        self.forms.remove(&id);
    }

    pub fn is_empty(&self) -> bool {
        self.forms.is_empty()
    }

    pub fn only(&self, keeps: impl Fn(u32) -> bool) -> Secrets {
        let forms = self.forms.iter().filter(|(id, _)| keeps(**id)).map(|(id, forms)| (*id, forms.clone()));
        Secrets { forms: forms.collect(), ..Secrets::default() }
    }

    pub fn has_space(&self) -> bool {
        self.forms.values().flatten().any(|form| form.contains(char::is_whitespace))
    }

    pub fn common_in(&self, field: &str) -> &[u32] {
        self.common.get(field).map_or(&[], Vec::as_slice)
    }

    pub fn written_as(&self, number: &serde_json::Number) -> Option<u32> {
        let digits = (!self.is_empty()).then(|| number.to_string())?;
        self.forms.iter().find(|(_, forms)| forms.contains(&digits)).map(|(id, _)| *id)
    }

    /// For each copy of a secret in the text: the secret's id, whether it is spelt the same, and where. Copies may
    /// overlap.
    fn copies(&self, text: &str) -> Vec<(u32, bool, Range<usize>)> {
        let lowered = if self.is_empty() { return Vec::new() } else { lowered_in_place(text) };
        let mut copies = Vec::new();
        for (id, forms) in &self.forms {
            for (place, form) in forms.iter().enumerate() {
                let ranges = lowered.match_indices(form).map(|(start, _)| start..start + form.len());
                copies.extend(ranges.filter(|range| stands_alone(text, range)).map(|range| (*id, place == 0, range)));
            }
        }
        copies
    }

    pub fn find(&self, text: &str) -> Vec<Found> {
        let found = |(id, is_exact, range)| match is_exact {
            true => Found { kind: "secret".into(), range, copy_of: Some(id) },
            false => Found { kind: "value".into(), range, copy_of: None },
        };
        self.copies(text).into_iter().map(found).collect()
    }

    /// In text order, with `copy_of` set whatever the form.
    fn find_apart(&self, text: &str) -> Vec<Found> {
        let mut copies = self.copies(text);
        copies.sort_by_key(|(_, _, range)| (range.start, std::cmp::Reverse(range.end)));
        copies.dedup_by(|(_, _, later), (_, _, kept)| later.start < kept.end);
        copies.into_iter().map(|(id, _, range)| Found { kind: "secret".into(), range, copy_of: Some(id) }).collect()
    }
}

pub fn stands_alone(text: &str, range: &Range<usize>) -> bool {
    !text[..range.start].ends_with(is_in_word) && !text[range.end..].starts_with(is_in_word)
}

/// Secrets that were typed before their question was asked, and the tokens that now take their place.
#[derive(Clone, Debug, Default)]
pub struct LateSecrets {
    secrets: Secrets,
    by_id: HashMap<u32, Text>,
    /// Tokens that resolve to exactly what was typed, so that a replay gets the same message.
    by_spelling: HashMap<String, Text>,
    /// Tokens that resolve to a JSON number.
    by_number: HashMap<u32, Text>,
}

impl LateSecrets {
    /// Of the secrets that this turn has learned, those in `earlier`, which are stored texts.
    pub fn find<'t>(vault: &Vault, earlier: impl Iterator<Item = &'t str>) -> Option<LateSecrets> {
        let (new, mut late) = (vault.new_secrets(), LateSecrets::default());
        for text in earlier.flat_map(literals) {
            for Found { range, copy_of, .. } in new.find_apart(text) {
                let Some((id, secret)) = copy_of.and_then(|id| Some((id, vault.entry(id)?))) else { continue };
                let keep = |value: Value| vault.keep(Entry { value, late: true, ..secret.clone() });
                let token = keep(text[range.clone()].into());
                if let Ok(number) = secret.text().parse() {
                    late.by_number.insert(id, keep(Value::Number(number)));
                }
                late.by_id.entry(id).or_insert_with(|| token.clone());
                late.by_spelling.insert(text[range].into(), token);
            }
        }
        late.secrets = new.only(|id| late.by_id.contains_key(&id));
        (!late.by_id.is_empty()).then_some(late)
    }

    /// All the late secrets that a conversation has had.
    pub fn of(vault: &Vault) -> LateSecrets {
        let mut late = LateSecrets::default();
        for (id, entry) in vault.entries().into_iter().filter(|(_, entry)| entry.late) {
            late.secrets.add(id, &entry);
            late.by_id.insert(id, vault.keep(entry));
        }
        late
    }

    /// `None` if the stored text holds none of them.
    pub fn conceal(&self, stored: &str) -> Option<Text> {
        let (mut concealed, mut has_changed) = (Text::default(), false);
        for piece in pieces(stored) {
            let text = match piece {
                Piece::Literal(text) => text,
                Piece::Token(token) => {
                    concealed.push(&token.into());
                    continue;
                }
            };
            let mut copied = 0;
            for Found { range, copy_of, .. } in self.secrets.find_apart(text) {
                concealed.push_literal(&text[copied..range.start]);
                concealed.push(self.by_spelling.get(&text[range.clone()]).or(self.by_id.get(&copy_of?))?);
                copied = range.end;
                has_changed = true;
            }
            concealed.push_literal(&text[copied..]);
        }
        has_changed.then_some(concealed)
    }

    pub fn conceal_number(&self, number: &serde_json::Number) -> Option<Text> {
        let id = self.secrets.written_as(number)?;
        self.by_number.get(&id).or(self.by_id.get(&id)).cloned()
    }
}

fn literals(stored: &str) -> impl Iterator<Item = &str> {
    pieces(stored).filter_map(|piece| if let Piece::Literal(text) = piece { Some(text) } else { None })
}

/// In lower case, with every letter at the offset that it had.
fn lowered_in_place(text: &str) -> String {
    let lower = |c: char| c.to_lowercase().next().filter(|lower| lower.len_utf8() == c.len_utf8()).unwrap_or(c);
    if text.is_ascii() { text.to_ascii_lowercase() } else { text.chars().map(lower).collect() }
}

/// A secret as given, then as it may be repeated: with no full stop or "my word is", with its digits grouped another
/// way, or as a street without its town.
fn forms_of(secret: String) -> Vec<String> {
    const LONGEST_LEAD_IN: usize = 40;
    const SHORTEST_FORM: usize = 4;
    let bare = secret.trim_matches(|c: char| c.is_whitespace() || ".,!\"'".contains(c));
    let tails = [" is ", "it's ", "its "].into_iter().filter_map(|link| bare.split_once(link));
    let tails = tails
        .filter(|(lead_in, _)| lead_in.len() <= LONGEST_LEAD_IN)
        .map(|(_, tail)| tail.trim_matches([' ', '"', '\'']).to_owned());
    let unspaced = Some(bare.replace([' ', '-'], "")).filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()));
    let regrouped = unspaced.iter().filter(|digits| digits.len() <= LONGEST_LEAD_IN).flat_map(|digits| {
        [(3, ","), (1, " ")].map(|(size, gap)| {
            Vec::from_iter(digits.as_bytes().rchunks(size).rev().map(String::from_utf8_lossy)).join(gap)
        })
    });
    let street = bare.split_once(", ").map(|(street, _)| street.to_owned());
    let street = street.filter(|street| street.contains(' ') && street.contains(char::is_numeric));
    let others = tails.chain([bare.to_owned()]).chain(unspaced.clone()).chain(regrouped).chain(street);
    let others: Vec<String> = others.filter(|form| form.len() >= SHORTEST_FORM && *form != secret).collect();
    [vec![secret], others].concat()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{REDACTED, show_tokens};

    #[test]
    fn a_late_secret_is_concealed_in_each_form_and_opens_as_it_was_typed() {
        let vault = Vault::default();
        vault.keep(Entry::secret("word", "old".into(), REDACTED.into()));
        vault.commit();
        vault.keep(Entry::secret("code", "482 913".into(), REDACTED.into()));
        vault.keep(Entry::secret("pet", "Biscuit".into(), REDACTED.into()));
        assert!(LateSecrets::find(&vault, ["old 1482913 biscuits"].into_iter()).is_none());

        let typed = "482913, and BISCUIT是我的狗";
        let late = LateSecrets::find(&vault, [typed].into_iter()).unwrap();
        let stored = late.conceal(typed).unwrap().into_stored();
        assert_eq!(show_tokens(&stored), "[[pii:code:4]], and [[pii:pet:5]]是我的狗");
        assert_eq!(vault.open_text(&stored), typed);
        assert_eq!(late.conceal(&stored), None);
        assert_eq!(vault.show(late.conceal("Hi biscuit").unwrap().as_stored()), "Hi [REDACTED]");
        assert!(late.conceal_number(&482913.into()).is_some() && late.conceal_number(&48291.into()).is_none());
    }
}
