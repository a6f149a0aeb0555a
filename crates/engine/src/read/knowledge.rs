//! Looks the user's message up in the project's articles.

use baton_abl::settings::Repair;
use baton_nlu::knowledge::{Match, Query};
use baton_nlu::speech;

use super::command::gives_values;
use super::words::request_words;
use super::{Words, digression, open_unless_only_an_answer};
use crate::scope::{Result, Scope};
use crate::thread::Wait;

/// How many passages a model is shown beside a question.
const PASSAGES: usize = 3;
/// A shorter message in reply to a question is taken as a try at answering it, and is not looked up.
const FEWEST_WORDS: usize = 3;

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

/// Like [`look_up`], for a message that could also be routed. A request for one of the project's intents gets no passage.
pub(crate) async fn look_up_unless_request(scope: &mut Scope<'_>) -> Result<Option<Match>> {
    let passage = look_up(scope).await?;
    let found = scope.heard.as_ref().and_then(|heard| heard.articles.as_ref());
    Ok(passage.filter(|_| found.is_some_and(|found| !found.is_request)))
}

/// Whether the message is only a question about what was last spoken of. Where there is a model, it sees both.
pub(crate) fn follows_up(scope: &Scope, words: &Words) -> bool {
    /// A longer question has room to name what it is about.
    const MOST_WORDS: usize = 7;
    let is_bare = || words.count() <= MOST_WORDS && speech::clauses(words.text).len() == 1;
    let refers_back = || is_bare() && speech::refers_back(words.text);
    answers_from_articles(scope) && !scope.has_model() && refers_back() && words.is_question()
}

/// Whether the message, which does not answer the open question, is one that an article surely answers. The author's
/// own digression comes first.
pub(crate) async fn is_for_articles(scope: &mut Scope<'_>, words: &Words<'_>) -> Result<bool> {
    let is_asking = matches!(scope.thread.run.wait, Wait::Fields(_) | Wait::Approval(_) | Wait::Held { .. });
    if !is_asking || words.count() < FEWEST_WORDS || gives_values(scope) || digression(scope, words).await?.is_some() {
        return Ok(false);
    }
    if !asks(words) && names_an_option(scope, words) {
        return Ok(false);
    }
    let was_plain = open_unless_only_an_answer(scope);
    let passage = look_up_unless_request(scope).await?;
    if let Some(heard) = &mut scope.heard {
        heard.plain_answer = was_plain;
    }
    Ok(passage.is_some())
}

/// "The tent first" is a try at choosing one, however well an article on tents fits it.
fn names_an_option(scope: &Scope, words: &Words) -> bool {
    let mut labels = scope.thread.offers.iter().flat_map(|offer| &offer.options).map(|(_, label)| label);
    labels.any(|label| words.mentions(&scope.vault.open_text(label.as_stored())))
}

/// Customers often leave out the question mark, as in "do you take cards".
pub(crate) fn asks(words: &Words) -> bool {
    words.text.contains(['?', '？']) || words.is_worded_as_question()
}

pub(crate) fn sounds_like_a_question(scope: &Scope) -> bool {
    request_words(scope).is_some_and(|text| asks(&Words::new(&text)))
}

/// A delegate's message comes from its caller, and its words never reach the user.
pub(crate) fn answers_from_articles(scope: &Scope) -> bool {
    scope.project.knowledge.is_some() && scope.project.has_repair(Repair::SideQuestion) && !scope.is_delegate()
}
