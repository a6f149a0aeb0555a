//! Tells a call's maker how much of a reply has come in, while the rest may still be held back.

use std::sync::Arc;

/// Takes a number of bytes.
pub type Intake = Arc<dyn Fn(usize) + Send + Sync>;

tokio::task_local! {
    static INTAKE: Intake;
}

pub fn counting<F: Future>(intake: Intake, call: F) -> impl Future<Output = F::Output> {
    INTAKE.scope(intake, call)
}

/// For the call that this task is making.
pub(crate) fn current() -> Intake {
    INTAKE.try_with(Arc::clone).unwrap_or_else(|_| Arc::new(drop))
}

/// About what this piece of JSON will take once it is parsed.
pub(crate) fn parsed_size(json: &[u8]) -> usize {
    const ITEM_BYTES: usize = 128;
    json.len() + ITEM_BYTES * json.iter().filter(|byte| b",[{".contains(byte)).count()
}
