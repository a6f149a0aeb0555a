//! Bounds on what a project may hold and compute. Tenants share a server, so everything has one.

pub const FILE_BYTES: usize = 1 << 20;
/// By [`size`], with imported tools, templates, entities, return handlers and inherited fields counted at each use.
pub const PROJECT_BYTES: usize = 16 << 20;
/// About the most memory that a compiled project keeps for each byte of its size. Compiling takes up to twice that.
pub const MEMORY_PER_BYTE: usize = 48;
/// The articles in `knowledge/`, which do not count towards [`PROJECT_BYTES`].
pub const KNOWLEDGE_BYTES: usize = 16 << 20;
pub const AGENTS: usize = 10_000;
pub const NAME_CHARS: usize = 128;
/// With the names of the objects that it is nested in.
pub const LOCALE_KEY_CHARS: usize = 256;
pub const PARAMETERS: usize = 200;
/// For each route and delegate, the fields and variables of its target.
pub const ROUTE_COMPARISONS: usize = 5_000_000;
/// The ways in which data can move from one place to the next.
pub const DATA_PATHS: usize = 2_000_000;
pub const PROJECT_FILES: usize = 10_000;
pub const PATH_BYTES: usize = 255;
/// Of each severity.
pub const DIAGNOSTICS: usize = 2_000;
pub const POLICIES: usize = 1_000;
/// The broken policies whose paths are shown, and the hops that are shown of one path.
pub const TRACED_POLICIES: usize = 20;
pub const POLICY_STEPS: usize = 100;
/// Levels of indentation, brackets, calls or template blocks.
pub const NESTING: usize = 32;
pub const ARITHMETIC_OPERATORS: usize = 100;
pub const PATTERN_CHARS: usize = 500;
pub const COMPILED_PATTERN_BYTES: usize = 32 << 20;
pub const PROJECT_PATTERN_BYTES: usize = 128 << 20;
/// Of one entry of a lookup table.
pub const LOOKUP_ENTRY_CHARS: usize = 256;
pub const TIMEOUT_MS: u64 = 15 * 60_000;
pub const PII_PATTERNS: usize = 100;
/// The longest string that an expression or a template may produce.
pub const STRING_CHARS: usize = 100_000;
/// The total size of the values that one expression may read and build.
pub const EVALUATION_BYTES: usize = 32 << 20;
/// Placeholders and loop rounds in one rendering of a template.
pub const TEMPLATE_STEPS: usize = 50_000;

/// A text's size for the project's limit: its bytes, plus 20 for each character that starts an item, such as a line
/// break or a comma. A compiled item takes far more memory than its text.
pub fn size(text: &str) -> usize {
    const ITEM_BYTES: usize = 20;
    text.len() + ITEM_BYTES * text.bytes().filter(|byte| b"\n,[({+-*/%".contains(byte)).count()
}
