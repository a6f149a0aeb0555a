//! `COMPLETE`: when an agent has finished, and what it says then.

use super::Reader;
use super::scalars::bare;
use crate::expr;
use crate::program::Completion;
use crate::reference;
use crate::syntax::Node;

fn is_prose(text: &str) -> bool {
    let only_words = text.chars().all(|c| c.is_alphanumeric() || " ,.'’-".contains(c));
    let has_keyword = text.split(' ').any(|word| ["IS", "NOT"].contains(&word));
    only_words && text.split(' ').count() > 1 && !has_keyword && expr::parse(text).is_err()
}

impl Reader<'_> {
    pub(super) fn completions(&mut self, node: Node) {
        for (span, entries) in self.items(node, &reference::COMPLETION) {
            let Some(when) = self.required(&entries, "WHEN", span) else { continue };
            if is_prose(bare(when.value())) {
                self.error(
                    "PLAIN_ENGLISH_COMPLETE_WHEN",
                    when.value_span(),
                    "completion is decided by an expression, not by a sentence",
                )
                .help("write a condition such as `order_id IS SET`");
                continue;
            }
            let completion = Completion {
                when: self.condition(when),
                respond: self.reply_in(&entries),
                set: self.assignments(entries.all("SET")),
                store: entries.get("STORE").map(|node| self.word(node).into()),
                terminal: self.flag_or(entries.get("TERMINAL"), true),
            };
            self.agent.completions.push(completion);
        }
    }
}
