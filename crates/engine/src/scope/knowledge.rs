//! Searching the project's articles, and naming the one that a reply comes from.

use baton_nlu::knowledge::{Match, Matches, Query};
use baton_nlu::{content_stems, differ_in_language};
use baton_privacy::Text;
use serde_json::json;

use super::{Result, Scope, Stock};

/// A model's reply comes from a passage if it has this many of its words.
const LEAST_SHARED_WORDS: usize = 2;

impl Scope<'_> {
    /// Finds nothing in a project with no articles.
    pub async fn search(&mut self, query: &Query) -> Result<Matches> {
        let Some(index) = &self.project.knowledge else { return Ok(Matches::default()) };
        let id = self.call_id();
        let found = self.world.search(&id, index, query).await?;
        let sources = found.results.iter().map(|result| json!({"source": result.source, "score": result.score}));
        self.decision("knowledge_search", json!({"results": Vec::from_iter(sources), "sure": found.sure}));
        self.out.searches.push(found.clone());
        Ok(found)
    }

    /// Adds the source of each passage, found in this turn, that the text quotes whole.
    pub(super) fn cite_quotations(&mut self, text: &mut Text) {
        let is_quoted = |result: &&Match| text.as_stored().contains(&result.text);
        let quoted = Vec::from_iter(self.passages_found().filter(is_quoted).cloned());
        quoted.iter().for_each(|result| self.cite(text, result));
    }

    /// Adds the source of the passage that a model's reply has most in common with. A reply in another language has
    /// nothing in common with any, and cites a match that was sure.
    pub fn cite_paraphrase(&mut self, text: &mut Text) {
        if self.out.searches.is_empty() {
            return;
        }
        let said = content_stems(text.as_stored());
        let shared = |result: &Match| content_stems(&result.text).iter().filter(|stem| said.contains(stem)).count();
        // Of equals `max_by_key` gives the last, which reversing makes the better match.
        let closest = self.passages_found().rev().max_by_key(|result| shared(result));
        let sure = self.out.searches.iter().find(|found| found.sure).and_then(|found| found.results.first());
        let translated = || sure.filter(|result| differ_in_language(text.as_stored(), &result.text));
        if let Some(result) = closest.filter(|result| shared(result) >= LEAST_SHARED_WORDS).or_else(translated).cloned()
        {
            self.cite(text, &result);
        }
    }

    fn passages_found(&self) -> impl DoubleEndedIterator<Item = &Match> {
        self.out.searches.iter().flat_map(|found| &found.results)
    }

    fn cite(&mut self, text: &mut Text, result: &Match) {
        let source = match &result.url {
            Some(url) => format!("{} ({url})", result.title),
            None => result.title.clone(),
        };
        let line = self.stock(Stock::Source, &[("source", Text::literal(&source).into())]);
        if !text.as_stored().contains(line.as_stored()) {
            text.push_literal("\n\n");
            text.push(&line);
        }
    }
}
