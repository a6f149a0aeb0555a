//! How well what a user said matches a stored value, from 0 to 100.

use strsim::{normalized_damerau_levenshtein as likeness, osa_distance};

use super::{EvalError, Scope};

/// The score of a value that is empty, or too long to compare.
const MISSING: i64 = -1;
const MATCH: i64 = 70;
const RETRY: i64 = 50;
const LONGEST_CHARS: usize = 1_024;

pub fn score(said: &str, stored: &str, kind: &str, scope: &mut dyn Scope) -> Result<i64, EvalError> {
    let compare = comparison(kind, stored).ok_or_else(|| {
        EvalError("a match is of kind text, name, email, address, phone, digits, exact or auto".into())
    })?;
    if [said, stored].iter().any(|text| text.trim().is_empty() || text.chars().count() > LONGEST_CHARS) {
        return Ok(MISSING);
    }
    scope.spend(4 * said.len() * stored.len())?;
    Ok(compare(&said.to_lowercase(), &stored.to_lowercase()))
}

pub fn result(score: i64) -> &'static str {
    match score {
        MATCH.. => "match",
        RETRY.. => "retry",
        0.. => "mismatch",
        _ => "missing",
    }
}

fn comparison(kind: &str, stored: &str) -> Option<fn(&str, &str) -> i64> {
    Some(match kind.to_lowercase().as_str() {
        "" | "text" => text,
        "name" | "person_name" => name,
        "email" => email,
        "address" => address,
        "phone" => phone,
        "digits" => |said, stored| same_digits(&digits(said), &digits(stored)),
        "exact" => |said, stored| if said.split_whitespace().eq(stored.split_whitespace()) { 100 } else { 0 },
        "auto" => return comparison(kind_of(stored), stored),
        _ => return None,
    })
}

fn kind_of(stored: &str) -> &'static str {
    let (has_letters, has_digits) = (stored.contains(char::is_alphabetic), stored.contains(char::is_numeric));
    match (has_letters, has_digits) {
        _ if stored.contains('@') => "email",
        (false, true) if stored.starts_with('+') => "phone",
        (false, true) => "digits",
        (true, true) if words(stored).len() > 1 => "address",
        (true, true) => "exact",
        _ => "name",
    }
}

fn percent(fraction: f64) -> i64 {
    (fraction * 100.0).round() as i64
}

fn words(text: &str) -> Vec<String> {
    let joined = text.replace(['\'', '’'], "");
    joined.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(String::from).collect()
}

fn text(said: &str, stored: &str) -> i64 {
    let (said, stored) = (words(said).join(" "), words(stored).join(" "));
    if said.is_empty() { 0 } else { percent(likeness(&said, &stored)) }
}

/// Scores a name by its worst word, so that "John Smith" is no match for "John Jones".
fn name(said: &str, stored: &str) -> i64 {
    let (said, mut stored) = (words(said), words(stored));
    if said.concat() == stored.concat() && !said.is_empty() {
        return 100;
    }
    let (said_count, stored_count) = (said.len(), stored.len());
    let mut worst = if said.is_empty() { 0 } else { 100 };
    for word in &said {
        let scores = stored.iter().map(|other| word_of_name(word, other)).enumerate();
        let Some((place, best)) = scores.max_by_key(|(_, score)| *score) else { return worst.min(RETRY) };
        stored.remove(place);
        worst = worst.min(best);
    }
    match said_count {
        _ if said_count == stored_count => worst,
        // One word is not enough, but a middle name may be left out.
        1 => worst.min(RETRY),
        _ => worst.min(90),
    }
}

fn word_of_name(said: &str, stored: &str) -> i64 {
    match percent(likeness(said, stored)) {
        100 => 100,
        _ if sound(said) == sound(stored) => 90,
        // One letter makes another short name: Joan, John.
        spelling if spelling < 80 => spelling.min(MATCH - 1),
        spelling => spelling,
    }
}

/// One spelling for the English spellings of a sound.
fn sound(word: &str) -> String {
    const ALIKE: [(&str, &str); 14] = [
        ("ph", "f"),
        ("v", "f"),
        ("ck", "k"),
        ("ce", "se"),
        ("ci", "si"),
        ("c", "k"),
        ("q", "k"),
        ("x", "ks"),
        ("z", "s"),
        ("ey", "i"),
        ("ie", "i"),
        ("y", "i"),
        ("ee", "i"),
        ("h", ""),
    ];
    let respelt = ALIKE.iter().fold(word.to_owned(), |word, (from, to)| word.replace(from, to));
    let mut letters = Vec::from_iter(respelt.trim_end_matches('e').chars());
    letters.dedup();
    letters.into_iter().collect()
}

/// One letter can make another mailbox, so a near miss is only worth another try.
fn email(said: &str, stored: &str) -> i64 {
    const SPOKEN: [(&str, &str); 5] = [("at", "@"), ("dot", "."), ("underscore", "_"), ("dash", "-"), ("hyphen", "-")];
    let written =
        |word: &str| SPOKEN.iter().find(|(spoken, _)| *spoken == word).map_or(word, |(_, sign)| *sign).to_owned();
    let (said, stored) = (String::from_iter(said.split_whitespace().map(written)), stored.trim());
    let has_same_ending = said.rsplit('.').next() == stored.rsplit('.').next();
    match osa_distance(&said, stored) {
        0 => 100,
        1 | 2 if has_same_ending => 60,
        _ => 0,
    }
}

/// The numbers must be the same, and the words alike once the usual abbreviations are written out.
fn address(said: &str, stored: &str) -> i64 {
    const SHORT: [(&str, &str); 8] = [
        ("st", "street"),
        ("rd", "road"),
        ("ave", "avenue"),
        ("blvd", "boulevard"),
        ("dr", "drive"),
        ("ln", "lane"),
        ("ct", "court"),
        ("apt", "apartment"),
    ];
    let in_full =
        |word: String| SHORT.iter().find(|(short, _)| *short == word).map_or(word, |(_, full)| (*full).into());
    let parts =
        |text| words(text).into_iter().map(in_full).partition::<Vec<_>, _>(|word| word.contains(char::is_numeric));
    let ((said_numbers, said_words), (stored_numbers, stored_words)) = (parts(said), parts(stored));
    let of_words = name(&said_words.join(" "), &stored_words.join(" "));
    if said_numbers == stored_numbers { of_words } else { of_words.min(RETRY - 1) }
}

fn digits(text: &str) -> String {
    const SPOKEN: [&str; 10] = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"];
    let of_word = |word: String| SPOKEN.iter().position(|spoken| *spoken == word).map_or(word, |n| n.to_string());
    String::from_iter(words(text).into_iter().map(of_word)).matches(char::is_numeric).collect()
}

fn same_digits(said: &str, stored: &str) -> i64 {
    match osa_distance(said, stored) {
        0 if !said.is_empty() => 100,
        1 if said.len() == stored.len() => RETRY,
        _ => 0,
    }
}

/// Either side may have left out its country code.
fn phone(said: &str, stored: &str) -> i64 {
    const SHORTEST: usize = 7;
    const LONGEST_CODE: usize = 3;
    let national = |text: &str| Vec::from_iter(digits(text).trim_start_matches('0').chars());
    let has_both_codes = said.contains('+') && stored.contains('+');
    let (said, stored) = (national(said), national(stored));
    let shared = said.len().min(stored.len());
    let lacks_code = shared >= SHORTEST && said.len().abs_diff(stored.len()) <= LONGEST_CODE && !has_both_codes;
    let compared = |number: &[char]| String::from_iter(&number[if lacks_code { number.len() - shared } else { 0 }..]);
    same_digits(&compared(&said), &compared(&stored))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_forgives_its_own_slips_and_no_others() {
        for (kind, said, stored, expected) in [
            ("text", "Blue  Heron!", "blue heron", "match"),
            ("text", "red kite", "blue heron", "mismatch"),
            ("text", "?", "!", "mismatch"),
            ("name", "Smyth, Jon", "John Smith", "match"),
            ("name", "Stephen O'Brien", "Steven OBrien", "match"),
            ("name", "Ada Lovelace", "Ada King Lovelace", "match"),
            ("name", "Ada", "Ada Lovelace", "retry"),
            ("name", "Ada Ada", "Ada Lovelace", "mismatch"),
            ("name", "Joan Smith", "John Smith", "retry"),
            ("name", "John Jones", "John Smith", "mismatch"),
            ("email", "ada dot king at example dot org", "Ada.King@example.org", "match"),
            ("email", "ada.kinq@example.org", "ada.king@example.org", "retry"),
            ("email", "ada.king@example.ca", "ada.king@example.co", "mismatch"),
            ("address", "12 Mill Rd.", "12 Mill Road", "match"),
            ("address", "21 Mill Road", "12 Mill Road", "mismatch"),
            ("phone", "020 7946 0018", "+44 20 7946 0018", "match"),
            ("phone", "020 7946 0081", "+44 20 7946 0018", "retry"),
            ("phone", "0018", "+44 20 7946 0018", "mismatch"),
            ("digits", "four 8 two one", "4821", "match"),
            ("digits", "4822", "4821", "retry"),
            ("digits", "482", "4821", "mismatch"),
            ("exact", " ab  12", "ab 12", "match"),
            ("exact", "ab13", "ab12", "mismatch"),
            ("auto", "4812", "4821", "retry"),
            ("auto", "ab13", "ab12", "mismatch"),
        ] {
            let score = comparison(kind, stored).unwrap()(&said.to_lowercase(), &stored.to_lowercase());
            assert_eq!(result(score), expected, "{kind}: {said} against {stored} scores {score}");
        }
    }
}
