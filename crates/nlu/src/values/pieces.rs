//! Cuts a text into words, runs of digits and signs.

use std::ops::Range;

use crate::text::{fold, is_accent, is_quotation_mark};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Shape {
    Word,
    /// With any separators between them, as in "1,200.50", "10:30" and "2031-05-06".
    Digits,
    Sign,
}

#[derive(Clone)]
pub(super) struct Piece {
    pub shape: Shape,
    pub range: Range<usize>,
    folded: Range<usize>,
}

#[derive(Clone)]
pub(super) struct Pieces {
    pub list: Vec<Piece>,
    /// Every piece in lower case and without accents, with a space after each.
    folded: String,
}

impl Pieces {
    pub fn of(text: &str) -> Pieces {
        let mut pieces =
            Pieces { list: Vec::with_capacity(text.len() / 4 + 2), folded: String::with_capacity(text.len() + 16) };
        let mut start = 0;
        while let Some(first) = text[start..].chars().next() {
            let rest = &text[start..];
            let (shape, length) = match first {
                '0'..='9' => (Some(Shape::Digits), digits_length(rest)),
                _ if first.is_alphabetic() => {
                    let end = rest.find(|c: char| !c.is_alphabetic() && !is_accent(c));
                    (Some(Shape::Word), end.unwrap_or(rest.len()))
                }
                _ if is_gap(first, &text[..start], &rest[first.len_utf8()..]) => (None, first.len_utf8()),
                _ => (Some(Shape::Sign), first.len_utf8()),
            };
            if let Some(shape) = shape {
                pieces.push(shape, &rest[..length], start);
            }
            start += length;
        }
        pieces
    }

    /// Beside a month's name, as in "3-7 May", a dash between two days stands for "to".
    pub fn split_day_ranges(&mut self, text: &str, is_month: impl Fn(&str) -> bool) {
        let has_month_at = |at: usize| at < self.list.len() && is_month(self.folded(at..at + 1));
        let dash_in = |at: usize| {
            let typed = Some(&self.list[at]).filter(|piece| piece.shape == Shape::Digits)?.range.clone();
            let (first, last) = text[typed].split_once('-')?;
            let is_range = first.parse::<u8>().ok()? < last.parse().ok().filter(|day| *day <= 31)?;
            // The range is of hours in "3 May 6-8", and of nights in "in May 2-3 nights".
            let is_shape = |at: usize, shape| self.list.get(at).is_some_and(|piece| piece.shape == shape);
            let ends_a_date = !is_shape(at.wrapping_sub(2), Shape::Digits) && !is_shape(at + 1, Shape::Word);
            (is_range && (has_month_at(at + 1) || (has_month_at(at.wrapping_sub(1)) && ends_a_date)))
                .then_some(first.len())
        };
        if !(0..self.list.len()).any(|at| dash_in(at).is_some()) {
            return;
        }
        let mut split = Pieces { list: Vec::new(), folded: String::new() };
        for (at, Piece { shape, range, .. }) in self.list.iter().enumerate() {
            let Some(dash) = dash_in(at).map(|dash| range.start + dash) else {
                split.push(*shape, &text[range.clone()], range.start);
                continue;
            };
            split.push(Shape::Digits, &text[range.start..dash], range.start);
            split.push(Shape::Sign, "-", dash);
            split.push(Shape::Digits, &text[dash + 1..range.end], dash + 1);
        }
        *self = split;
    }

    fn push(&mut self, shape: Shape, typed: &str, at: usize) {
        let start = self.folded.len();
        if typed == "\n" {
            self.folded.push(';');
        } else if typed.is_ascii() {
            self.folded.push_str(typed);
            self.folded[start..].make_ascii_lowercase();
        } else {
            self.folded.push_str(&fold(typed));
        }
        self.list.push(Piece { shape, range: at..at + typed.len(), folded: start..self.folded.len() });
        self.folded.push(' ');
    }

    /// One or more pieces, with spaces between them.
    pub fn folded(&self, pieces: Range<usize>) -> &str {
        &self.folded[self.list[pieces.start].folded.start..self.list[pieces.end - 1].folded.end]
    }
}

fn digits_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let is_digit = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_digit);
    (0..bytes.len())
        .find(|&at| !(is_digit(at) || (b".,:/-'".contains(&bytes[at]) && is_digit(at + 1))))
        .unwrap_or(bytes.len())
}

/// "O'clock", "après-midi" and `next_day` are read as if they had spaces.
fn is_gap(sign: char, before: &str, after: &str) -> bool {
    match sign {
        '\n' => false,
        '_' => true,
        '-' => before.ends_with(char::is_alphabetic) && after.starts_with(char::is_alphabetic),
        _ => sign.is_whitespace() || is_quotation_mark(sign),
    }
}
