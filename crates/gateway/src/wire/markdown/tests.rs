use baton_engine::Message;
use baton_privacy::Token;

use super::*;

/// Writes a tree as `kind(children)`, with a link's address after its kind.
fn outline(nodes: &[Node]) -> String {
    let one = |node: &Node| match (&node.text, &node.href) {
        (Some(text), _) => text.clone(),
        (None, Some(href)) => format!("Link<{href}>({})", outline(&node.children)),
        (None, None) => format!("{:?}({})", node.kind, outline(&node.children)),
    };
    nodes.iter().map(one).collect()
}

/// `TOKEN` in the text stands for a protected value.
fn drawn(text: &str, quotes: &[&str], protected: &str) -> String {
    let token = Text::from(Token { label: "birth_date", id: 1, number: 1, sensitive: false });
    let text = Text::from_stored(text.replace("TOKEN", token.as_stored()));
    let message = Message { text, quotes: quotes.iter().copied().map(Text::literal).collect(), ..Message::default() };
    outline(&tree(&message, &|_| protected.into()))
}

#[test]
fn markdown_becomes_a_tree() {
    for (text, expected) in [
        (
            "It is **open** *now*, ~~not~~ `x*y`",
            "Paragraph(It is Strong(open) Emphasis(now), Strikethrough(not) Code(x*y))",
        ),
        (
            "# Hours\n- Mon\n- Tue\n\n> Call\nfirst",
            "Heading(Hours)List(Item(Mon)Item(Tue))Quote(Paragraph(Call\nfirst))",
        ),
        ("3. a\n4. b", "NumberedList(Item(a)Item(b))"),
        ("a|b\n-|-\n1|2", "Table(Row(HeaderCell(a)HeaderCell(b))Row(Cell(1)Cell(2)))"),
        ("```\nhttps://a.example\n```", "CodeBlock(https://a.example\n)"),
        ("**Hi** <img src=x onerror=alert(1)>", "Paragraph(Strong(Hi) <img src=x onerror=alert(1)>)"),
    ] {
        assert_eq!(drawn(text, &[], ""), expected);
    }
}

#[test]
fn a_message_with_no_formatting_has_no_tree() {
    for text in ["Hello.", "Born TOKEN", "One\n\nTwo", "2 * 3 < 7 & my_own_name", "3. Mai passt.", "<b>Hi</b>"] {
        assert_eq!(drawn(text, &[], "*x*"), "", "{text}");
    }
    let typed = Message { role: Role::User, text: Text::literal("**Hi**"), ..Message::default() };
    assert!(tree(&typed, &|_| String::new()).is_empty());
}

#[test]
fn a_reply_past_a_limit_has_no_tree() {
    for text in [">".repeat(20) + "a", "*a* ".repeat(3_000), "**a** ".to_owned() + &"b".repeat(MOST_BYTES)] {
        assert_eq!(drawn(&text, &[], ""), "");
    }
}

#[test]
fn only_safe_addresses_become_links() {
    for (text, expected) in [
        ("[Help](https://a.example/x)", "Link<https://a.example/x>(Help)"),
        ("(see https://a.example/a_b_c).", "(see Link<https://a.example/a_b_c>(https://a.example/a_b_c))."),
        ("![Map](https://a.example/m.png)", "Link<https://a.example/m.png>(Map)"),
        ("<help@a.example>", "Link<mailto:help@a.example>(help@a.example)"),
        ("*a* [b](javascript:alert(1))", "Emphasis(a) b (javascript:alert(1))"),
        ("*a* [b](JaVa&#83;cript:x)", "Emphasis(a) b (JaVaScript:x)"),
        ("*a* [b](/console)", "Emphasis(a) b (/console)"),
        ("*a* https://a.example@b.example", "Emphasis(a) https://a.example@b.example"),
    ] {
        assert_eq!(drawn(text, &[], ""), format!("Paragraph({expected})"));
    }
}

#[test]
fn values_and_quotes_stay_text() {
    let trap = "[pay](https://b.example) *x*";
    for (text, quotes, protected, expected) in [
        ("**TOKEN**", &[][..], trap, "Strong([pay](https://b.example) *x*)"),
        (&format!("**Note:** {trap}"), &["*x*", trap], "", "Strong(Note:) [pay](https://b.example) *x*"),
        ("[Track](https://a.example/?n=a&b c)", &["a&b c"], "", "Link<https://a.example/?n=a%26b%20c>(Track)"),
        ("*a* [b](https://b_c.example/)", &["b_c.example"], "", "Emphasis(a) b (https://b_c.example/)"),
        ("*a* [b](https://b.example/?q=TOKEN)", &[], "Ana", "Emphasis(a) b (https://b.example/?q=Ana)"),
        ("[Write](mailto:TOKEN)", &[], "ana@a.example", "Link<mailto:ana@a.example>(Write)"),
        ("*\u{FDD1}0\u{FDD1}* TOKEN", &[], "Ana", "Emphasis(\u{FDD1}0\u{FDD1}) Ana"),
    ] {
        assert_eq!(drawn(text, quotes, protected), format!("Paragraph({expected})"));
    }
}
