//! Places in a text. The compiler counts bytes, and the protocol counts lines and UTF-16 units.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub struct Position {
    line: usize,
    character: usize,
}

/// A place past the end of its line, or of the text, is that end.
pub fn offset(text: &str, position: Position) -> usize {
    let start: usize = text.split_inclusive('\n').take(position.line).map(str::len).sum();
    let (line, mut units) = (&text[line_around(text, start)], 0);
    let past = line.char_indices().find(|(_, c)| {
        units += c.len_utf16();
        units > position.character
    });
    (start + past.map_or(line.len(), |(at, _)| at)).min(text.len())
}

fn position(text: &str, offset: usize) -> Position {
    let before = &text[..text.floor_char_boundary(offset)];
    let line = before.rsplit('\n').next().unwrap_or_default();
    Position { line: before.matches('\n').count(), character: line.encode_utf16().count() }
}

pub fn range(text: &str, bytes: Range<usize>) -> Value {
    json!({"start": position(text, bytes.start), "end": position(text, bytes.end)})
}

/// Without its line break.
pub fn line_around(text: &str, offset: usize) -> Range<usize> {
    text[..offset].rfind('\n').map_or(0, |at| at + 1)..text[offset..].find('\n').map_or(text.len(), |at| offset + at)
}

pub fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The name that the place touches, with the dotted path before it.
pub fn path_around(text: &str, offset: usize) -> Range<usize> {
    let start = text[..offset].trim_end_matches(|c| is_in_word(c) || c == '.').len();
    start..text.len() - text[offset..].trim_start_matches(is_in_word).len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_position_counts_utf_16_units_and_stays_inside_the_text() {
        let text = "a\né😀b\nend";
        for (line, character, bytes) in [(0, 0, 0), (1, 1, 4), (1, 3, 8), (2, 3, text.len())] {
            assert_eq!(offset(text, Position { line, character }), bytes);
            assert_eq!(position(text, bytes), Position { line, character });
        }
        assert_eq!(offset(text, Position { line: 0, character: 9 }), 1);
        assert_eq!(offset(text, Position { line: 9, character: 9 }), text.len());
    }
}
