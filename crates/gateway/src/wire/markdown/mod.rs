//! A reply's Markdown as a tree that a page can draw with no parser, and with no HTML from the reply.

mod source;
#[cfg(test)]
mod tests;

use baton_engine::{Role, may_be_markup};
use baton_privacy::{Piece, Text, pieces};
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag};
use serde::Serialize;
use utoipa::ToSchema;

use self::source::Source;

/// A reply past one of these is shown as plain text.
const MOST_BYTES: usize = 64 << 10;
const MOST_EVENTS: usize = 10_000;
const MOST_DEPTH: usize = 16;

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = MarkdownNode)]
pub(crate) struct Node {
    #[serde(rename = "type")]
    kind: Kind,
    /// Of a `text` node. Show it as text, with its line breaks.
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    /// Of a `link`. It is always `http`, `https`, `mailto` or `tel`.
    #[serde(skip_serializing_if = "Option::is_none")]
    href: Option<String>,
    /// The first number of a `numbered_list`.
    #[serde(skip_serializing_if = "Option::is_none")]
    start: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(no_recursion, required = false)]
    children: Vec<Node>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = MarkdownKind)]
enum Kind {
    Text,
    Paragraph,
    Heading,
    Quote,
    List,
    NumberedList,
    Item,
    Emphasis,
    Strong,
    Strikethrough,
    Code,
    CodeBlock,
    Link,
    Rule,
    Table,
    Row,
    HeaderCell,
    Cell,
}

impl Node {
    fn new(kind: Kind, children: Vec<Node>) -> Node {
        Node { kind, text: None, href: None, start: None, children }
    }

    fn text(text: impl Into<String>) -> Node {
        Node { text: Some(text.into()), ..Node::new(Kind::Text, Vec::new()) }
    }

    fn link(href: String, children: Vec<Node>) -> Node {
        Node { href: Some(href), ..Node::new(Kind::Link, children) }
    }
}

/// Empty when the message's `text` says it all.
pub(crate) fn tree(message: &baton_engine::Message, show: &dyn Fn(&Text) -> String) -> Vec<Node> {
    let authored = message.formats.iter().find(|(format, _)| format == "markdown").map(|(_, text)| text);
    let text = authored.unwrap_or(&message.text);
    if message.role == Role::User || text.as_stored().len() > MOST_BYTES || authored.is_none() && is_plain(text) {
        return Vec::new();
    }
    let source = Source::new(text, &message.quotes, show);
    let mut nodes = parse(&source).unwrap_or_default();
    fill_in(&mut nodes, &source, true);
    let is_prose =
        |node: &Node| node.kind == Kind::Paragraph && node.children.iter().all(|child| child.kind == Kind::Text);
    if authored.is_none() && nodes.iter().all(is_prose) { Vec::new() } else { nodes }
}

/// Most replies are, and are never parsed.
fn is_plain(text: &Text) -> bool {
    pieces(text.as_stored()).all(|piece| !matches!(piece, Piece::Literal(literal) if may_be_markup(literal)))
}

/// Its text still holds the source's placeholders.
fn parse(source: &Source) -> Option<Vec<Node>> {
    let (mut open, mut children) = (Vec::<(Tag, Vec<Node>)>::new(), Vec::new());
    let events = Parser::new_ext(source.as_str(), Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH);
    for (count, event) in events.enumerate() {
        if count > MOST_EVENTS || open.len() > MOST_DEPTH {
            return None;
        }
        match event {
            Event::Start(tag) => open.push((tag, std::mem::take(&mut children))),
            Event::End(_) => {
                let (tag, siblings) = open.pop()?;
                let inner = std::mem::replace(&mut children, siblings);
                children.extend(close(tag, inner, source));
            }
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => push_text(&mut children, &text),
            Event::SoftBreak | Event::HardBreak => push_text(&mut children, "\n"),
            Event::Code(code) => children.push(Node::new(Kind::Code, vec![Node::text(&*code)])),
            Event::Rule => children.push(Node::new(Kind::Rule, Vec::new())),
            // The rest belong to extensions that are off.
            _ => {}
        }
    }
    Some(children)
}

fn push_text(nodes: &mut Vec<Node>, more: &str) {
    match nodes.last_mut().and_then(|last| last.text.as_mut()) {
        Some(text) => *text += more,
        None => nodes.push(Node::text(more)),
    }
}

fn close(tag: Tag, mut children: Vec<Node>, source: &Source) -> Vec<Node> {
    let kind = match tag {
        Tag::Link { link_type: LinkType::Email, dest_url, .. } => {
            return link(&format!("mailto:{dest_url}"), children, source);
        }
        // Loading an image would tell its host that the reply was read, and whatever its address holds.
        Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => return link(&dest_url, children, source),
        Tag::List(Some(start)) => return vec![Node { start: Some(start), ..Node::new(Kind::NumberedList, children) }],
        Tag::List(None) => Kind::List,
        Tag::Item => Kind::Item,
        Tag::Heading { .. } => Kind::Heading,
        Tag::BlockQuote(_) => Kind::Quote,
        Tag::CodeBlock(_) => Kind::CodeBlock,
        Tag::Emphasis => Kind::Emphasis,
        Tag::Strong => Kind::Strong,
        Tag::Strikethrough => Kind::Strikethrough,
        Tag::Table(_) => Kind::Table,
        Tag::TableHead => {
            children.iter_mut().for_each(|cell| cell.kind = Kind::HeaderCell);
            Kind::Row
        }
        Tag::TableRow => Kind::Row,
        Tag::TableCell => Kind::Cell,
        _ => Kind::Paragraph,
    };
    vec![Node::new(kind, children)]
}

/// A link that may not be followed becomes text, with its address beside it.
fn link(destination: &str, mut label: Vec<Node>, source: &Source) -> Vec<Node> {
    if label.is_empty() {
        label.push(Node::text(destination));
    }
    if let Some(href) = source.address(destination) {
        return vec![Node::link(href, label)];
    }
    if label[0].text.as_deref() != Some(destination) {
        push_text(&mut label, &format!(" ({destination})"));
    }
    label
}

/// Makes links of bare addresses, and puts the values back.
fn fill_in(nodes: &mut Vec<Node>, source: &Source, may_link: bool) {
    for mut node in std::mem::take(nodes) {
        let Some(text) = &node.text else {
            let is_verbatim = matches!(node.kind, Kind::Link | Kind::Code | Kind::CodeBlock);
            fill_in(&mut node.children, source, may_link && !is_verbatim);
            nodes.push(node);
            continue;
        };
        let mut done = 0;
        for range in bare_addresses(text).filter(|_| may_link) {
            let Some(href) = source.address(&text[range.clone()]) else { continue };
            nodes.extend((done < range.start).then(|| Node::text(source.restore(&text[done..range.start]))));
            done = range.end;
            nodes.push(Node::link(href, vec![Node::text(source.restore(&text[range]))]));
        }
        nodes.extend((done < text.len()).then(|| Node::text(source.restore(&text[done..]))));
    }
}

/// The punctuation after an address belongs to its sentence.
fn bare_addresses(text: &str) -> impl Iterator<Item = std::ops::Range<usize>> {
    let mut next_word = 0;
    text.split_inclusive(|c: char| c.is_whitespace() || "<>\"、。，".contains(c)).filter_map(move |word| {
        let offset = next_word;
        next_word += word.len();
        let start = word.find("https://").into_iter().chain(word.find("http://")).min()?;
        let has_bracket = word[start..].contains('(');
        let is_trailing = |c: char| c.is_whitespace() || "<>\"、。，.,;:!?'”’".contains(c) || c == ')' && !has_bracket;
        Some(offset + start..offset + word.trim_end_matches(is_trailing).len())
    })
}
