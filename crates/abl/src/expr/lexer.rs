use super::SyntaxError;
use crate::template::INDEX;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    Number(f64),
    Text(&'a str),
    /// `/pattern/`, which only follows `matches`.
    Pattern(&'a str),
    Word(&'a str),
    Symbol(&'static str),
    End,
}

const SYMBOLS: [&str; 25] = [
    "==", "!=", "<=", ">=", "&&", "||", "<", ">", "!", "+", "-", "*", "/", "%", "(", ")", "[", "]", "{", "}", ",", ".",
    ":", "?", "=",
];

/// Tokens with their byte offsets, closed by [`Token::End`].
pub fn tokens(source: &str) -> Result<Vec<(usize, Token<'_>)>, SyntaxError> {
    let mut tokens: Vec<(usize, Token)> = Vec::new();
    let mut rest = source.trim_start();
    while let Some(first) = rest.chars().next().filter(|_| !rest.starts_with("//")) {
        let at = source.len() - rest.len();
        let previous = tokens.last().map(|(_, token)| *token);
        let run =
            |from: usize, keep: fn(char) -> bool| rest[from..].find(|c| !keep(c)).map_or(rest.len(), |n| from + n);
        let (token, length) = match first {
            '"' | '\'' | '“' | '‘' => {
                let closing = [('“', '”'), ('‘', '’')].iter().find(|pair| pair.0 == first).map_or(first, |pair| pair.1);
                let body = &rest[first.len_utf8()..];
                let end = body.find(closing).ok_or_else(|| SyntaxError::at(at, "this string is never closed"))?;
                (Token::Text(&body[..end]), first.len_utf8() + end + closing.len_utf8())
            }
            '/' if previous == Some(Token::Word("matches")) => {
                let closing = rest.match_indices('/').skip(1).find(|(end, _)| !rest[..*end].ends_with('\\'));
                let (end, _) = closing.ok_or_else(|| SyntaxError::at(at, "this pattern is never closed"))?;
                (Token::Pattern(&rest[1..end]), end + 1)
            }
            '0'..='9' if previous != Some(Token::Symbol(".")) => {
                let whole = run(0, |c| c.is_ascii_digit());
                let fraction =
                    rest[whole..].strip_prefix('.').is_some_and(|s| s.starts_with(|c: char| c.is_ascii_digit()));
                let end = if fraction { run(whole + 1, |c| c.is_ascii_digit()) } else { whole };
                (Token::Number(rest[..end].parse().map_err(|_| SyntaxError::at(at, "not a number"))?), end)
            }
            '@' if &rest[..run(1, char::is_alphanumeric)] == "@index" => (Token::Word(INDEX), "@index".len()),
            c if c.is_alphanumeric() || c == '_' => {
                let end = run(0, |c| c.is_alphanumeric() || c == '_');
                (Token::Word(&rest[..end]), end)
            }
            other => {
                let symbol = SYMBOLS.into_iter().find(|symbol| rest.starts_with(symbol));
                let symbol = symbol.ok_or_else(|| SyntaxError::at(at, format!("unexpected `{other}`")))?;
                (Token::Symbol(symbol), symbol.len())
            }
        };
        tokens.push((at, token));
        rest = rest[length..].trim_start();
    }
    tokens.push((source.len() - rest.len(), Token::End));
    Ok(tokens)
}
