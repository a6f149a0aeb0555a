//! Which of a project's languages a message is written in.

use whichlang::Lang;

const FEWEST_WORDS: usize = 3;
/// Outside capitalised words, which may be names from anywhere.
const FEWEST_LETTERS: usize = 8;
/// In Chinese, Japanese and Korean, where a character is a syllable and spaces say little.
const FEWEST_SYLLABLES: usize = 4;
const OPENING_CHARS: usize = 300;

/// The tag in `among` that the message is clearly in. None for a short or doubtful one, such as a name or "ok".
///
/// It knows sixteen languages, and never gives the tag of another. Of `pt-BR` and `pt-PT`, it gives the first listed.
pub fn detect_language<'a>(text: &str, among: &[&'a str]) -> Option<&'a str> {
    let found = subtag(clear_language(text)?);
    among.iter().copied().find(|tag| primary_subtag(tag).eq_ignore_ascii_case(found))
}

/// Whether each text is clearly in a language, and not in the same one.
pub fn differ_in_language(one: &str, other: &str) -> bool {
    clear_language(one).zip(clear_language(other)).is_some_and(|(one, other)| one != other)
}

/// None when the language is not clear.
pub(crate) fn is_english(text: &str) -> Option<bool> {
    clear_language(text).map(|language| language == Lang::Eng)
}

/// `pt` for `pt-BR`.
pub(crate) fn primary_subtag(tag: &str) -> &str {
    tag.split(['-', '_']).next().unwrap_or(tag)
}

/// The detector always answers, so an answer counts only if it stands without the names, and without any one word.
fn clear_language(text: &str) -> Option<Lang> {
    let text = text.char_indices().nth(OPENING_CHARS).map_or(text, |(end, _)| &text[..end]);
    let is_code = |word: &str| word.contains(|c: char| c.is_ascii_digit() || "@/_".contains(c));
    let syllables: String = text.chars().filter(|c| matches!(c, '\u{3040}'..='\u{d7af}')).collect();
    let words: Vec<&str> =
        text.split_whitespace().filter(|word| word.contains(char::is_alphabetic) && !is_code(word)).collect();
    if syllables.chars().count() >= FEWEST_SYLLABLES.max(words.len()) {
        return Some(whichlang::detect_language(&syllables));
    }
    let is_capitalised = |word: &str| word.contains(char::is_uppercase) && word.contains(char::is_lowercase);
    let has_names = words.iter().skip(1).any(|word| is_capitalised(word));
    let plain: Vec<&str> = words.iter().copied().filter(|word| !has_names || !is_capitalised(word)).collect();
    let letters = plain.iter().flat_map(|word| word.chars()).filter(|c| c.is_alphabetic()).count();
    if words.len() < FEWEST_WORDS || letters < FEWEST_LETTERS {
        return None;
    }
    let detect = |words: &[&str]| whichlang::detect_language(&words.join(" ").to_lowercase());
    let language = detect(&words);
    let stands_without = |index: usize| detect(&[&words[..index], &words[index + 1..]].concat()) == language;
    (detect(&plain) == language && (0..words.len()).all(stands_without)).then_some(language)
}

fn subtag(language: Lang) -> &'static str {
    match language {
        Lang::Ara => "ar",
        Lang::Cmn => "zh",
        Lang::Deu => "de",
        Lang::Eng => "en",
        Lang::Fra => "fr",
        Lang::Hin => "hi",
        Lang::Ita => "it",
        Lang::Jpn => "ja",
        Lang::Kor => "ko",
        Lang::Nld => "nl",
        Lang::Por => "pt",
        Lang::Rus => "ru",
        Lang::Spa => "es",
        Lang::Swe => "sv",
        Lang::Tur => "tr",
        Lang::Vie => "vi",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_clear_language_of_the_project_is_named() {
        let among = ["en", "es", "de-AT", "fr", "it", "pt-BR", "pt-PT", "nl", "zh-Hans"];
        let cases = [
            ("I want to cancel my order", Some("en")),
            ("puedo hablar con una persona", Some("es")),
            ("ICH HABE MEIN PASSWORT VERGESSEN", Some("de-AT")),
            ("j’ai oublié mon mot de passe 😕", Some("fr")),
            ("voglio annullare il mio ordine A-1001", Some("it")),
            ("roubaram meu cartão ontem", Some("pt-BR")),
            ("ik wil mijn bestelling annuleren", Some("nl")),
            ("我想取消订单", Some("zh-Hans")),
            ("jag vill avbryta min beställning", None),
            ("Jean-Pierre de la Fontaine", None),
            ("Friedrich Wilhelm Schneider", None),
            ("王小明", None),
            ("AB-1234-XY kim@example.org", None),
            ("ok", None),
            ("", None),
        ];
        for (text, language) in cases {
            assert_eq!(detect_language(text, &among), language, "{text}");
        }
    }
}
