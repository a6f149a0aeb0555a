//! Repairs and explains what editors and word processors do to a text file, such as adding a byte-order mark or curly
//! quotes.

/// Without a byte-order mark, and with `\n` at the end of each line.
pub fn lines(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

/// The likely cause of a syntax error on this line, counted from 0, if it is one that the eye misses.
pub fn pasted_cause(text: &str, line: usize) -> Option<&'static str> {
    let line = text.lines().nth(line)?;
    if line.starts_with("```") {
        return Some("this line is a Markdown code fence; remove it");
    }
    line.chars().find_map(|c| match c {
        '“' | '”' | '‘' | '’' => Some("this line has a curly quote; type a straight one"),
        '\u{a0}' | '\u{202f}' | '\u{200b}' => Some("this line has a no-break or zero-width space; type a plain one"),
        _ => None,
    })
}
