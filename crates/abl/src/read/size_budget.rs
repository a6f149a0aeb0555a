//! How much of its size limit a project has used. Each use of a template or an import is a copy, so without this a
//! short text could fill any memory.

use crate::Span;
use crate::diagnostic::Diagnostics;

#[derive(Clone)]
pub(crate) struct SizeBudget {
    most: usize,
    used: usize,
}

impl SizeBudget {
    pub fn new(most: usize) -> SizeBudget {
        SizeBudget { most, used: 0 }
    }

    pub fn used(&self) -> usize {
        self.used.min(self.most)
    }

    /// False from the moment that the project is too large, which is reported once.
    pub fn take(&mut self, bytes: usize, span: Span, report: &mut Diagnostics) -> bool {
        let was_within = self.used <= self.most;
        self.used += bytes;
        if was_within && self.used > self.most {
            let message = format!("a project's size may be at most {} KiB", self.most >> 10);
            report
                .over_limit(span, message)
                .help("tools, templates, entities and fields count each time that they are used");
        }
        self.used <= self.most
    }
}
