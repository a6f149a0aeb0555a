//! The rules that every author-written regular expression obeys.

use regex::{Regex, RegexBuilder};
use regex_syntax::ast::{self, Ast, RepetitionKind, RepetitionRange};

use crate::limits;

pub fn compile(pattern: &str) -> Result<Regex, String> {
    if pattern.chars().count() > limits::PATTERN_CHARS {
        return Err(format!("a pattern may have at most {} characters", limits::PATTERN_CHARS));
    }
    let tree = ast::parse::Parser::new().parse(pattern).map_err(|error| error.kind().to_string())?;
    if repeats_a_repetition(&tree, false) {
        return Err("nested quantifiers such as `(a+)+` are not allowed".into());
    }
    RegexBuilder::new(pattern).size_limit(limits::COMPILED_PATTERN_BYTES).build().map_err(|error| error.to_string())
}

fn repeats_a_repetition(tree: &Ast, inside_one: bool) -> bool {
    match tree {
        Ast::Repetition(repetition) => {
            let unbounded = matches!(
                repetition.op.kind,
                RepetitionKind::ZeroOrMore
                    | RepetitionKind::OneOrMore
                    | RepetitionKind::Range(RepetitionRange::AtLeast(_))
            );
            (unbounded && inside_one) || repeats_a_repetition(&repetition.ast, inside_one || unbounded)
        }
        Ast::Group(group) => repeats_a_repetition(&group.ast, inside_one),
        Ast::Concat(parts) => parts.asts.iter().any(|part| repeats_a_repetition(part, inside_one)),
        Ast::Alternation(parts) => parts.asts.iter().any(|part| repeats_a_repetition(part, inside_one)),
        _ => false,
    }
}
