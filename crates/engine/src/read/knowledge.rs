//! Looks the user's message up in the project's articles.

use baton_abl::settings::Repair;
use baton_nlu::knowledge::{Match, Query};

use super::words::request_words;
use crate::scope::{Result, Scope};

/// How many passages a model is shown beside a question.
const PASSAGES: usize = 3;

/// Searches at most once for a message, and without its protected values. Gives the passage that surely answers it.
pub(crate) async fn look_up(scope: &mut Scope<'_>) -> Result<Option<Match>> {
    if !answers_from_articles(scope) {
        return Ok(None);
    }
    let is_new = scope.heard.as_ref().is_some_and(|heard| heard.articles.is_none() && !heard.is_summary);
    if let Some(words) = request_words(scope).filter(|_| is_new) {
        let found = Box::pin(scope.search(&Query { limit: PASSAGES, ..Query::new(&words) })).await?;
        if let Some(heard) = &mut scope.heard {
            heard.articles = Some(found);
        }
    }
    let found = scope.heard.as_ref().and_then(|heard| heard.articles.as_ref());
    Ok(found.filter(|found| found.sure).and_then(|found| found.results.first().cloned()))
}

/// A delegate's message comes from its caller, and its words never reach the user.
pub(crate) fn answers_from_articles(scope: &Scope) -> bool {
    scope.project.knowledge.is_some() && scope.project.has_repair(Repair::SideQuestion) && !scope.is_delegate()
}
