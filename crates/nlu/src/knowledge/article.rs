//! Cuts an article into passages, each short enough to be a reply.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

use super::markdown::{Block, markdown_blocks, plain_blocks};

/// Blocks under one heading are joined up to this length.
const USUAL_PASSAGE_BYTES: usize = 700;
const LONGEST_PASSAGE_BYTES: usize = 1_400;
/// A shorter sentence says too little alone, and is embedded with the next.
const SHORTEST_SENTENCE_BYTES: usize = 24;
/// The embedding model reads about this much, with the headings.
const LONGEST_SENTENCE_BYTES: usize = 400;
const LONGEST_HEADING_BYTES: usize = 160;
/// Below Markdown's six.
const QUESTION_LEVEL: usize = 7;

#[derive(Clone)]
pub struct Article {
    /// In the knowledge folder.
    pub(super) path: String,
    pub(super) title: String,
    pub(super) url: Option<String>,
    pub(super) passages: Vec<Passage>,
}

#[derive(Clone)]
pub(super) struct Passage {
    /// The title and the headings above it, which are searched with it.
    pub context: String,
    pub section: Option<String>,
    pub text: String,
    pub sentences: Vec<Range<usize>>,
}

impl Article {
    /// The title is the one in the front matter, or else the heading at the top, or else the file's name.
    pub fn parse(path: &str, text: &str) -> Article {
        let is_plain = path.to_lowercase().ends_with(".txt");
        // On a Mac, the key that types `#` often leaves a no-break space after it, and Markdown then sees no heading.
        let text = &text.replace('\u{a0}', " ");
        let mut blocks = if is_plain { plain_blocks(text) } else { markdown_blocks(text) }.into_iter().peekable();
        let front_matter = blocks.next_if(|block| matches!(block, Block::FrontMatter(_)));
        let top_heading = match blocks.next_if(|block| matches!(block, Block::Heading(1, _))) {
            Some(Block::Heading(_, heading)) => Some(heading),
            _ => None,
        };
        let title = setting(&front_matter, "title").or(top_heading).unwrap_or_else(|| title_from(path));
        let url = setting(&front_matter, "url");
        let mut article = Article { path: path.into(), title: shortened(&title), url, passages: Vec::new() };

        let (mut headings, mut section): (Vec<(usize, String)>, Vec<String>) = Default::default();
        for block in blocks {
            let (level, heading) = match block {
                Block::Heading(level, heading) => (level, heading),
                // In a list of frequent questions, each question heads its answer.
                Block::Text(text) if is_question(&text) => (QUESTION_LEVEL, text),
                Block::Text(text) | Block::FrontMatter(text) => {
                    section.push(text);
                    continue;
                }
            };
            article.add_section(&headings, std::mem::take(&mut section));
            headings.retain(|(own, _)| *own < level);
            headings.push((level, shortened(&heading)));
        }
        article.add_section(&headings, section);
        article
    }

    fn add_section(&mut self, headings: &[(usize, String)], blocks: Vec<String>) {
        let names = headings.iter().map(|(_, heading)| heading.as_str());
        let context = Vec::from_iter([self.title.as_str()].into_iter().chain(names)).join(" ");
        let mut texts: Vec<String> = Vec::new();
        for part in blocks.iter().flat_map(|block| parts_of(block)) {
            // "Bring these:" belongs with its list.
            let room = |last: &str| if last.ends_with(':') { LONGEST_PASSAGE_BYTES } else { USUAL_PASSAGE_BYTES };
            match texts.last_mut().filter(|last| last.len() + part.len() <= room(last)) {
                Some(last) => *last += &format!("\n\n{part}"),
                None => texts.push(part.into()),
            }
        }
        self.passages.extend(texts.into_iter().map(|text| Passage {
            context: context.clone(),
            section: headings.last().map(|(_, heading)| heading.clone()),
            sentences: joined(sentences(&text), |last, _| last.len() < SHORTEST_SENTENCE_BYTES),
            text,
        }));
    }

    pub(super) fn footprint(&self) -> usize {
        // The index of words takes up to three times the text.
        let of_passage = |passage: &Passage| 200 + 4 * (passage.context.len() + passage.text.len());
        self.passages.iter().map(of_passage).sum::<usize>() + self.embedding_bytes()
    }
}

fn setting(front_matter: &Option<Block>, key: &str) -> Option<String> {
    let Some(Block::FrontMatter(lines)) = front_matter else { return None };
    let value = lines.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?;
    Some(value.trim().trim_matches(['"', '\'']).to_owned()).filter(|value| !value.is_empty())
}

fn title_from(path: &str) -> String {
    let name = std::path::Path::new(path).file_stem().unwrap_or_default();
    name.to_string_lossy().replace(['-', '_'], " ")
}

fn shortened(heading: &str) -> String {
    heading[..heading.floor_char_boundary(LONGEST_HEADING_BYTES)].into()
}

fn is_question(text: &str) -> bool {
    text.len() <= LONGEST_HEADING_BYTES && text.ends_with(['?', '？']) && text.unicode_sentences().count() == 1
}

/// A long block, cut between sentences.
fn parts_of(block: &str) -> impl Iterator<Item = &str> {
    let parts = joined(sentences(block), |last, next| last.len() + next.len() <= LONGEST_PASSAGE_BYTES);
    parts.into_iter().map(|range| block[range].trim()).filter(|part| !part.is_empty())
}

/// A long sentence is cut after a space, if it has one.
fn sentences(text: &str) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    for (mut start, mut rest) in text.split_sentence_bound_indices() {
        while rest.len() > LONGEST_SENTENCE_BYTES {
            let most = rest.floor_char_boundary(LONGEST_SENTENCE_BYTES);
            let length = rest[..most].rfind(' ').map_or(most, |space| space + 1);
            ranges.push(start..start + length);
            start += length;
            rest = &rest[length..];
        }
        ranges.push(start..start + rest.len());
    }
    ranges
}

/// Joins each range to the one before it, where `joins` says so of the two.
fn joined(ranges: Vec<Range<usize>>, joins: impl Fn(&Range<usize>, &Range<usize>) -> bool) -> Vec<Range<usize>> {
    let mut joined: Vec<Range<usize>> = Vec::new();
    for next in ranges {
        match joined.last_mut().filter(|last| joins(last, &next)) {
            Some(last) => last.end = next.end,
            None => joined.push(next),
        }
    }
    joined
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passages(path: &str, text: &str) -> Vec<String> {
        let passages = Article::parse(path, text).passages;
        passages.iter().map(|passage| format!("{} = {}", passage.context, passage.text)).collect()
    }

    #[test]
    fn a_passage_carries_the_headings_above_it() {
        let text = "# Pool\n\nIndoors.\n\n##\u{a0}Fees\n\n### Children\n\nFree.\n\n## Rules\n\n**Can I dive?**\n\nNo.";
        assert_eq!(
            passages("a.md", text),
            ["Pool = Indoors.", "Pool Fees Children = Free.", "Pool Rules Can I dive? = No."]
        );
    }

    #[test]
    fn the_title_comes_from_front_matter_a_heading_or_the_name() {
        let article =
            Article::parse("a.md", "---\ntitle: \"Fees\"\nurl: https://example.com/fees\n---\n# Other\n\nText");
        assert_eq!((article.title.as_str(), article.url.as_deref()), ("Fees", Some("https://example.com/fees")));
        assert_eq!(
            passages("gym/lost-keys.TXT", "# 5 is *free*\n \nAsk us."),
            ["lost keys = # 5 is *free*\n\nAsk us."]
        );
    }

    #[test]
    fn long_text_is_cut_and_none_is_lost() {
        for text in ["A sentence of some words. ".repeat(300), "word ".repeat(2_000), "é".repeat(5_000)] {
            let passages = Article::parse("a.md", &text).passages;
            assert!(passages.iter().all(|passage| passage.text.len() <= LONGEST_PASSAGE_BYTES));
            let kept = String::from_iter(passages.iter().flat_map(|passage| passage.text.split_whitespace()));
            assert_eq!(kept, String::from_iter(text.split_whitespace()));
        }
    }
}
