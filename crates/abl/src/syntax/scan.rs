//! Quote- and bracket-aware scanning within one line.

fn closing_quote(opening: char) -> Option<char> {
    match opening {
        '"' | '\'' => Some(opening),
        '“' => Some('”'),
        '‘' => Some('’'),
        _ => None,
    }
}

/// The text from the first quote to the last, verbatim. `None` if `text` is not quoted.
pub fn unquote(text: &str) -> Option<&str> {
    let opening = text.chars().next()?;
    text[opening.len_utf8()..].strip_suffix(closing_quote(opening)?)
}

/// Each character outside quotes, with its offset and the bracket depth after it.
pub fn unquoted_chars(text: &str) -> impl Iterator<Item = (usize, char, isize)> {
    let (mut open, mut depth, mut previous) = (None, 0, ' ');
    text.char_indices().filter_map(move |(at, c)| {
        let inside_word = previous.is_alphanumeric();
        previous = c;
        if open.is_some() {
            open = open.filter(|&closing| closing != c);
            return None;
        }
        // An apostrophe inside a word opens nothing.
        open = closing_quote(c).filter(|_| !inside_word);
        depth += isize::from("([{".contains(c)) - isize::from(")]}".contains(c));
        open.is_none().then_some((at, c, depth))
    })
}

pub fn open_brackets(text: &str) -> isize {
    unquoted_chars(text).last().map_or(0, |(_, _, depth)| depth)
}

/// Splits at separators outside quotes and brackets. Gives each trimmed, non-empty part with its offset.
pub fn split_top_level(text: &str, separator: char) -> Vec<(usize, &str)> {
    let cuts = unquoted_chars(text).filter(|&(_, c, depth)| c == separator && depth == 0).map(|(at, ..)| at);
    let mut start = 0;
    let parts = cuts.chain([text.len()]).map(|end| {
        let part = &text[start..end];
        let offset = end - part.trim_start().len();
        start = (end + separator.len_utf8()).min(text.len());
        (offset, part.trim())
    });
    parts.filter(|(_, part)| !part.is_empty()).collect()
}

/// Where a trailing `#` comment starts.
pub fn comment_start(text: &str) -> Option<usize> {
    let after_space = |at: usize| at == 0 || text[..at].ends_with(char::is_whitespace);
    let (at, ..) = unquoted_chars(text).find(|&(at, c, _)| c == '#' && after_space(at))?;
    // In "say "room #4" now" the mark only seems to be outside the quotes.
    let inside_outer_quotes = unquote(text).is_some() && unquote(text[..at].trim_end()).is_none();
    (!inside_outer_quotes).then_some(at)
}

/// Where a `//` comment starts in a condition, or else its length.
pub fn slash_comment_start(text: &str) -> usize {
    unquoted_chars(text).map(|(at, ..)| at).find(|&at| text[at..].starts_with("//")).unwrap_or(text.len())
}

/// The text before and after the first `word` that stands outside quotes.
pub fn split_at_word<'a>(text: &'a str, word: &str) -> Option<(&'a str, &'a str)> {
    unquoted_chars(text).filter(|(_, c, _)| *c == ' ').find_map(|(at, ..)| {
        let rest = text[at + 1..].strip_prefix(word)?.strip_prefix([' ', ':'])?;
        Some((&text[..at], rest.trim_start()))
    })
}

/// A key is one word, ending at the first colon.
pub fn split_key(text: &str) -> Option<(&str, &str)> {
    let (key, value) = text.split_once(':')?;
    let key = key.trim_end();
    let key = unquote(key).unwrap_or(key);
    let is_word = !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
    (is_word && !value.starts_with("//")).then(|| (key, value.trim_start()))
}
