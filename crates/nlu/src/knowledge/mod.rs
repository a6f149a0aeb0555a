//! Searches a project's help articles, by their words and by their meaning.

mod article;
mod bm25;
mod markdown;
mod vectors;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::article::Article;
use self::bm25::Bm25;
use self::vectors::Meanings;
use crate::{Embedder, IntentText};

/// The share of a score that comes from words. The rest comes from meaning.
const WORDS_WEIGHT: f32 = 0.25;
/// A passage that scores less has nothing to do with the question.
pub const LEAST_SCORE: f32 = 0.2;
/// A search is sure when the best score, plus its lead over the next, reaches this.
const SURE: f32 = 0.65;
const SURE_BY_WORDS_ALONE: f32 = 1.0;
/// A question that is less like an intent than this is no request for it, however poor the passages are.
const LEAST_REQUEST_SCORE: f32 = 0.5;
/// The rest of a longer question is left out.
const QUESTION_BYTES: usize = 2_000;

#[derive(Clone, Debug, Serialize)]
pub struct Query {
    pub text: String,
    /// Only articles whose path starts with this are searched.
    pub path_prefix: String,
    pub limit: usize,
    pub least_score: f32,
}

impl Query {
    pub fn new(text: &str) -> Query {
        let text = text[..text.floor_char_boundary(QUESTION_BYTES)].to_owned();
        Query { text, path_prefix: String::new(), limit: 10, least_score: LEAST_SCORE }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Matches {
    /// The best first.
    pub results: Vec<Match>,
    /// Whether the first result can be given as the answer.
    pub sure: bool,
    /// The question is closer to one of the project's intents than to any passage, as "where is my order?" may be.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_request: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Match {
    /// The article's path in the knowledge folder.
    pub source: String,
    pub title: String,
    /// The heading that the passage stands under, if that is not the title.
    pub section: Option<String>,
    pub url: Option<String>,
    pub text: String,
    pub score: f64,
}

pub struct Index {
    articles: Vec<Article>,
    /// For each passage, its article and its place there.
    passages: Vec<(usize, usize)>,
    words: Bm25,
    meanings: Option<Meanings>,
}

impl Index {
    /// `vectors` has what [`Article::embed`] gave for each article. Without them, only words are matched.
    pub fn new(articles: Vec<Article>, vectors: Option<(Arc<Embedder>, Vec<Vec<u8>>)>) -> Index {
        let places = articles.iter().enumerate();
        let passages = places.flat_map(|(at, article)| (0..article.passages.len()).map(move |place| (at, place)));
        let texts = articles.iter().flat_map(|article| &article.passages);
        Index {
            passages: passages.collect(),
            words: Bm25::new(texts.map(|passage| format!("{} {}", passage.context, passage.text))),
            meanings: vectors.map(|(embedder, vectors)| Meanings::new(embedder, &articles, vectors)),
            articles,
        }
    }

    /// Lets a search tell a request for one of these intents from a question about the same topic.
    pub fn beside_intents(mut self, intents: &[IntentText]) -> Index {
        if let Some(meanings) = &mut self.meanings {
            meanings.add_requests(intents);
        }
        self
    }

    /// About the memory that an index of these would keep.
    pub fn footprint(articles: &[Article]) -> usize {
        articles.iter().map(Article::footprint).sum()
    }

    pub fn search(&self, query: &Query) -> Matches {
        let mut scores = self.words.scores(&query.text);
        let mut closest_request = 0.0;
        if let Some(meanings) = &self.meanings {
            let question = meanings.embed_question(&query.text);
            for (score, meaning) in scores.iter_mut().zip(meanings.scores(&question)) {
                *score = WORDS_WEIGHT * *score + (1.0 - WORDS_WEIGHT) * meaning;
            }
            closest_request = meanings.closest_request(&question);
        }
        let is_wanted = |passage: usize| self.articles[self.passages[passage].0].path.starts_with(&query.path_prefix);
        let mut ranked = Vec::from_iter(scores.into_iter().enumerate());
        ranked.retain(|(passage, score)| *score >= query.least_score && is_wanted(*passage));
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));

        let best = ranked.first().map_or(0.0, |(_, score)| *score);
        let next = ranked.get(1).map_or(0.0, |(_, score)| *score).max(LEAST_SCORE);
        let bar = if self.meanings.is_some() { SURE } else { SURE_BY_WORDS_ALONE };
        let results = ranked.into_iter().take(query.limit).map(|(passage, score)| self.result(passage, score));
        let is_request = closest_request > best.max(LEAST_REQUEST_SCORE);
        Matches { results: results.collect(), sure: best + (best - next) >= bar, is_request }
    }

    fn result(&self, passage: usize, score: f32) -> Match {
        let (article, place) = self.passages[passage];
        let article = &self.articles[article];
        let passage = &article.passages[place];
        Match {
            source: article.path.clone(),
            title: article.title.clone(),
            section: passage.section.clone(),
            url: article.url.clone(),
            text: passage.text.clone(),
            score: (f64::from(score.min(1.0)) * 1e3).round() / 1e3,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn index() -> Index {
        let files = [
            ("pool/hours.md", "# Pool\n\n## Opening hours\n\nWe open at six.\n\n## Towels\n\nBring your own towel."),
            ("gym/lockers.txt", "A locker takes a coin.\n\nBring a padlock."),
        ];
        Index::new(files.map(|(path, text)| Article::parse(path, text)).into(), None)
    }

    #[test]
    fn words_alone_find_a_passage_and_its_heading_counts() {
        let found = index().search(&Query::new("What are your opening hours?"));
        assert_eq!((found.results[0].text.as_str(), found.sure), ("We open at six.", true));
        assert_eq!(found.results[0].section.as_deref(), Some("Opening hours"));
    }

    #[test]
    fn a_question_about_nothing_here_finds_nothing() {
        for question in ["Is there a sauna?", "", "the"] {
            let found = index().search(&Query::new(question));
            assert!(found.results.is_empty() && !found.sure, "{question}");
        }
    }

    #[test]
    fn one_word_that_several_passages_have_is_weak_evidence() {
        let best = |question| index().search(&Query::new(question)).results[0].score;
        assert!(best("What do I bring?") < 0.7 * best("Where is my padlock?"));
    }

    #[test]
    fn a_prefix_keeps_other_folders_out() {
        let found = index().search(&Query { path_prefix: "gym/".into(), ..Query::new("bring") });
        assert_eq!(Vec::from_iter(found.results.iter().map(|result| &result.source)), ["gym/lockers.txt"]);
    }
}
