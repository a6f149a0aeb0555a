//! Words that a reply repeats from the question. The classifier sees a placeholder for each, so what it learns of
//! "cancel it" also holds for "renew it".

use super::lexicon::{Key, Tags};
use super::words::Word;

/// Stands for the question's first content word, which is usually its verb. Training sentences spell it the same way.
pub const VERB: &str = "qverb";
/// Stands for any other content word of the question.
pub const ECHO: &str = "qword";

/// Keeps the time linear in the length of the reply.
const MOST_QUESTION_WORDS: usize = 64;

/// Replaces the echoes in `reply`. Returns whether they are faithful: "from B to A" is no echo of "from A to B", and
/// "cancel A1" leaves out part of "cancel A1 and A2".
pub(super) fn replace(reply: &mut [Word], question: &[Word]) -> bool {
    let content = Vec::from_iter(question.iter().filter(|word| is_content(word)).take(MOST_QUESTION_WORDS));
    let mut is_in_order = true;
    let mut position = 0;
    let mut echoed_numbers = 0;
    for word in reply.iter_mut().filter(|word| is_content(word)) {
        // Later words tend to be values, where "Daniela" is not "Daniel".
        let repeats = |at: &usize| word.text == content[*at].text || (*at < 2 && inflects(word, content[*at]));
        let mut places = (0..content.len().min(1)).chain(position + 1..content.len()).chain(0..content.len());
        let Some(at) = places.find(repeats) else { continue };
        if at > 0 {
            is_in_order &= at > position;
            position = at;
        }
        echoed_numbers += usize::from(word.is_number());
        word.key = Key::word(if at == 0 { VERB } else { ECHO });
        word.tags = Tags::AGREEMENT;
    }
    let numbers = content.iter().filter(|word| word.is_number()).count();
    is_in_order && (echoed_numbers == 0 || echoed_numbers == numbers)
}

fn is_content(word: &Word) -> bool {
    !word.tags.has(Tags::FUNCTION)
}

/// Whether `word` is another form of `asked`, as "cancellation" is of "cancel". A plural is not: it asks for more.
fn inflects(word: &Word, asked: &Word) -> bool {
    const ENDINGS: [&str; 16] =
        ["", "s", "e", "r", "n", "a", "o", "i", "en", "er", "ar", "ir", "re", "are", "ed", "ing"];
    let shared = word.text.bytes().zip(asked.text.bytes()).take_while(|(a, b)| a == b).count();
    let (Some(ending), Some(asked_ending)) = (word.text.get(shared..), asked.text.get(shared..)) else { return false };
    let has_stem = shared >= 4 || (shared == 3 && matches!(ending, "ment" | "ing"));
    let is_number = word.is_number() || asked.is_number();
    has_stem && !is_number && ENDINGS.contains(&asked_ending) && ending.len() <= 6 && !matches!(ending, "s" | "teen")
}
