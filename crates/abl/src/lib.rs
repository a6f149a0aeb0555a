//! Compiles ABL text to a checked, immutable [`Program`]. Knows nothing of conversations or I/O.
//!
//! Text goes through `syntax` (lines to a tree), `read` (the tree to agents) and `check` (agents to a project).

mod check;
mod compile;
mod diagnostic;
mod explain;
pub mod expr;
pub mod flows;
pub mod index;
mod knowledge;
pub mod limits;
mod locales;
mod lookup_tables;
pub mod pattern;
pub mod program;
mod read;
pub mod reference;
pub mod settings;
mod syntax;
pub mod template;
pub mod typed;
pub mod value;

pub use check::names::may_be_result_key;
pub use compile::{Compilation, Sources, compile, compile_with_index, compile_within, is_source_path};
pub use diagnostic::{Diagnostic, Lines, Located, Severity, Span, Spot, closest};
pub use explain::{Explanation, explain, explanations};
pub use knowledge::is_article_path;
pub use program::Program;
