//! A compiler's diagnostic, as the API gives it.

use baton_abl::{Located, Spot};
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Debug, Serialize, ToSchema)]
pub struct Diagnostic {
    code: String,
    /// error, warning or notice.
    #[schema(value_type = String)]
    severity: baton_abl::Severity,
    #[serde(flatten)]
    at: Place,
    help: Option<String>,
    /// Each hop of a policy's violation.
    steps: Vec<Place>,
}

#[derive(Debug, Serialize, ToSchema)]
struct Place {
    message: String,
    file: String,
    line: usize,
    column: usize,
}

impl From<Located> for Diagnostic {
    fn from(Located { code, severity, at, help, steps }: Located) -> Diagnostic {
        let place = |Spot { message, file, line, column, .. }| Place { message, file, line, column };
        Diagnostic { code, severity, at: place(at), help, steps: steps.into_iter().map(place).collect() }
    }
}
