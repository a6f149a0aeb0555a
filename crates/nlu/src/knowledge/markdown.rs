//! Reads an article's file as headings and blocks of plain text, which any channel can show.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

#[derive(Debug, PartialEq)]
pub(super) enum Block {
    /// The lines between `---` marks at the top of a file.
    FrontMatter(String),
    Heading(usize, String),
    /// A paragraph, a list or a table.
    Text(String),
}

pub(super) fn plain_blocks(text: &str) -> Vec<Block> {
    let lines = Vec::from_iter(text.lines().map(str::trim));
    let paragraphs = lines.split(|line| line.is_empty()).filter(|lines| !lines.is_empty());
    paragraphs.map(|lines| Block::Text(lines.join("\n"))).collect()
}

pub(super) fn markdown_blocks(text: &str) -> Vec<Block> {
    let options = Options::ENABLE_TABLES | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
    let (mut blocks, mut writer, mut depth) = (Vec::new(), Writer::default(), 0_usize);
    for event in Parser::new_ext(text, options) {
        match &event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
        match event {
            Event::End(end) if depth == 0 => {
                let text = std::mem::take(&mut writer).text.trim().to_owned();
                blocks.extend((!text.is_empty()).then_some(match end {
                    TagEnd::MetadataBlock(_) => Block::FrontMatter(text),
                    TagEnd::Heading(level) => Block::Heading(level as usize, text),
                    _ => Block::Text(text),
                }));
            }
            event => writer.write(event),
        }
    }
    blocks
}

/// Writes one block as plain text. HTML is left out, so that a comment for the editors is never quoted.
#[derive(Default)]
struct Writer {
    text: String,
    /// For each open list, the number of its next item if it has numbers.
    lists: Vec<Option<u64>>,
    /// Where the open link's label starts, and its address.
    link: Option<(usize, String)>,
}

impl Writer {
    fn write(&mut self, event: Event) {
        match event {
            Event::Text(text) | Event::Code(text) => self.text += &text,
            Event::SoftBreak | Event::InlineHtml(_) if !self.text.ends_with(' ') => self.text.push(' '),
            Event::HardBreak | Event::End(TagEnd::Paragraph | TagEnd::Heading(_)) => self.end_line(),
            Event::Start(Tag::List(first)) => self.lists.push(first),
            Event::End(TagEnd::List(_)) => _ = self.lists.pop(),
            Event::Start(Tag::Item) => self.start_item(),
            Event::Start(Tag::TableRow) => self.end_line(),
            Event::Start(Tag::TableCell) if !self.is_at_line_start() => self.text += " | ",
            Event::Start(Tag::Link { dest_url, .. }) => self.link = Some((self.text.len(), dest_url.into_string())),
            Event::End(TagEnd::Link) => self.end_link(),
            _ => {}
        }
    }

    fn is_at_line_start(&self) -> bool {
        self.text.is_empty() || self.text.ends_with('\n')
    }

    fn end_line(&mut self) {
        if !self.is_at_line_start() {
            self.text.push('\n');
        }
    }

    fn start_item(&mut self) {
        self.end_line();
        match self.lists.last_mut() {
            Some(Some(number)) => {
                self.text += &format!("{number}. ");
                *number += 1;
            }
            _ => self.text += "- ",
        }
    }

    /// A link to another file of the folder leads nowhere from a chat, so it keeps only its label.
    fn end_link(&mut self) {
        let Some((start, url)) = self.link.take() else { return };
        if url.starts_with("http") && self.text[start..] != url {
            self.text += &format!(" ({url})");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_becomes_plain_text() {
        let cases = [
            ("Open **every**\nday.", "Open every day."),
            ("3. Rinse\n4. Dry\n   - in shade", "3. Rinse\n4. Dry\n- in shade"),
            ("| Day | Price |\n|-|-|\n| Monday | $5 |", "Day | Price\nMonday | $5"),
            ("See [the map](https://example.com/m).", "See the map (https://example.com/m)."),
            ("See [fees](fees.md) or <https://example.com>.", "See fees or https://example.com."),
            ("<!-- check this with legal -->\n\nNo dogs.", "No dogs."),
        ];
        for (markdown, plain) in cases {
            assert_eq!(markdown_blocks(markdown), [Block::Text(plain.into())]);
        }
    }
}
