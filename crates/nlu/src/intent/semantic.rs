//! The embedding stage. An intent's score averages two estimates: the likeness to its centroid, which needs no
//! examples, and a kernel ridge regression over meaning and spelling, which tells close intents apart.

use std::sync::Arc;

use nalgebra::{DMatrix, DVector};

use super::actions::{ACTIONS, Purpose, Strengths};
use super::embedder::DIMENSIONS;
use super::objects::{Object, Objects};
use super::spelling::Spellings;
use super::wording::{headings, wordings};
use super::{Embedder, IntentText, Verdict, likeliest};

/// A text is compared by its embedding, followed by its actions' strengths at this weight.
const ACTION_WEIGHT: f32 = 0.7;
const FEATURES: usize = DIMENSIONS + ACTIONS;
const KERNEL_SHARPNESS: f32 = 2.5;
const SPELLING_SHARE: f32 = 0.2;
const RIDGE: f32 = 0.1;
const WHITENING: f32 = 0.2;
/// With fewer training texts, too little is known of how an intent's wordings vary.
const FEWEST_TEXTS_TO_WHITEN: usize = 100;
/// Training is cubic in its texts. An intent's examples beyond its share of these shape only its centroid.
pub(super) const MOST_TRAINING_TEXTS: usize = 1500;
/// An intent's examples beyond its share of these count only by their words.
const MOST_EMBEDDED_TEXTS: usize = 30_000;

/// The lead over the nearest rival from which no model is asked.
const SURE_LEAD: f32 = 0.3;
const CLEAR_SCORE: f32 = 0.2;
const CLEAR_MARGIN: f32 = 0.06;
/// Being the nearest intent is not enough. The adapter holds other requests under about this cosine with its centroid.
const CLEAR_LIKENESS: f32 = 0.42;
/// An intent for a whole topic, such as "Billing", is further from each of its requests.
const CLEAR_LIKENESS_TO_TOPIC: f32 = 0.28;
const SURE_LIKENESS: f32 = 0.5;
const LIKELY_SCORE: f32 = 0.14;
/// Small talk resembles any short sentence, so a clear match may trail it by this much, or twice if its words agree.
const BACKGROUND_HANDICAP: f32 = 0.11;
const LIKELY_HANDICAP: f32 = 0.15;
/// The likeness, leaving actions aside, from which a message is about the same thing as an intent.
const SAME_TOPIC: f32 = 0.35;

pub(super) struct Meanings {
    embedder: Arc<Embedder>,
    spellings: Spellings,
    whitening: Option<Whitening>,
    /// A column for each training text, whitened.
    texts: DMatrix<f32>,
    /// These two have a column for each intent, and a last one for the background.
    weights: DMatrix<f32>,
    centroids: DMatrix<f32>,
    purposes: Vec<Purpose>,
    objects: Vec<Objects>,
}

struct Embedded {
    text: String,
    actions: Strengths,
    features: DVector<f32>,
}

impl Embedded {
    fn new(text: &str, vector: &DVector<f32>, embedder: &Embedder) -> Embedded {
        let actions = embedder.actions.read(vector);
        let features = vector.iter().copied().chain(actions.iter().map(|strength| ACTION_WEIGHT * strength));
        Embedded { text: text.to_owned(), actions, features: DVector::from_iterator(FEATURES, features).normalize() }
    }
}

impl Meanings {
    pub fn learn(intents: &[IntentText], embedder: &Arc<Embedder>) -> Meanings {
        let training_share = MOST_TRAINING_TEXTS / intents.len();
        let read = |text: String| {
            let states = embedder.states(&text);
            (Embedded::new(&text, &states.meaning(), embedder), embedder.objects.read(&states))
        };
        let (mut classes, mut objects) = (Vec::new(), Vec::new());
        for intent in intents {
            let texts = wordings(intent).into_iter().take(MOST_EMBEDDED_TEXTS / intents.len());
            let (class, own_objects): (Vec<Embedded>, Vec<Object>) = texts.map(read).unzip();
            classes.push(class);
            objects.push(Objects::of(own_objects.iter().take(training_share)));
        }
        let purpose = |(intent, class): (&IntentText, &Vec<Embedded>)| {
            let strengths: Vec<Strengths> = class.iter().map(|text| text.actions).collect();
            Purpose::of(&strengths[..headings(intent).len()], &strengths)
        };
        let purposes = intents.iter().zip(&classes).map(purpose).collect();
        classes.push(embedder.background.iter().map(|(text, vector)| Embedded::new(text, vector, embedder)).collect());
        let centroids: Vec<DVector<f32>> = classes.iter().map(|class| mean(class).normalize()).collect();

        classes.iter_mut().take(intents.len()).for_each(|class| class.truncate(training_share));
        let labels: Vec<usize> =
            classes.iter().enumerate().flat_map(|(label, class)| vec![label; class.len()]).collect();
        let whitening = (labels.len() >= FEWEST_TEXTS_TO_WHITEN).then(|| Whitening::of(&classes[..intents.len()]));
        let (texts, vectors): (Vec<String>, Vec<DVector<f32>>) =
            classes.into_iter().flatten().map(|own| (own.text, whiten(whitening.as_ref(), own.features))).unzip();
        let mut meanings = Meanings {
            embedder: embedder.clone(),
            spellings: Spellings::of(&texts),
            whitening,
            texts: DMatrix::from_columns(&vectors),
            weights: DMatrix::from_fn(labels.len(), centroids.len(), |text, class| f32::from(labels[text] == class)),
            centroids: DMatrix::from_columns(&centroids),
            purposes,
            objects,
        };
        let columns: Vec<_> = texts.iter().zip(&vectors).map(|(text, vector)| meanings.kernel(text, vector)).collect();
        let gram = DMatrix::from_columns(&columns) + DMatrix::identity(texts.len(), texts.len()) * RIDGE;
        gram.cholesky().expect("a kernel plus a ridge is positive definite").solve_mut(&mut meanings.weights);
        meanings
    }

    pub fn footprint(intents: &[IntentText]) -> usize {
        const BACKGROUND_BYTES: usize = 96 << 10;
        const MOST_BACKGROUND_TEXTS: usize = 40;
        const VECTOR_BYTES: usize = FEATURES * 4;
        const SPELLING_BYTES_PER_LETTER: usize = 100;
        let texts: Vec<String> = intents
            .iter()
            .flat_map(|intent| wordings(intent).into_iter().take(MOST_TRAINING_TEXTS / intents.len()))
            .collect();
        // A text has a vector for its meaning, and one for its object.
        let of_text = |text: &String| 2 * VECTOR_BYTES + 4 * intents.len() + SPELLING_BYTES_PER_LETTER * text.len();
        let may_whiten = texts.len() + MOST_BACKGROUND_TEXTS >= FEWEST_TEXTS_TO_WHITEN;
        let whitening = if may_whiten { FEATURES * VECTOR_BYTES } else { 0 };
        let of_intents = (VECTOR_BYTES + size_of::<Purpose>() + size_of::<Objects>()) * intents.len();
        BACKGROUND_BYTES + whitening + of_intents + texts.iter().map(of_text).sum::<usize>()
    }

    /// The likeness of a text to each training text.
    fn kernel(&self, text: &str, whitened: &DVector<f32>) -> DVector<f32> {
        let meaning =
            self.texts.tr_mul(whitened).map(|cosine| (KERNEL_SHARPNESS * cosine).exp_m1() / KERNEL_SHARPNESS.exp_m1());
        meaning.lerp(&self.spellings.likeness(text), SPELLING_SHARE)
    }

    pub fn classify(&self, text: &str, by_words: Verdict) -> Verdict {
        let states = self.embedder.states(text);
        let vector = states.meaning();
        let Embedded { actions, features, .. } = Embedded::new(text, &vector, &self.embedder);
        let by_centroid = self.centroids.tr_mul(&features);
        let by_kernel = self.weights.tr_mul(&self.kernel(text, &whiten(self.whitening.as_ref(), features)));
        let all = (by_kernel + &by_centroid) / 2.0;
        let (scores, background) = (all.rows(0, self.purposes.len()), all[self.purposes.len()]);
        let (best, score) = scores.argmax();
        let rivals = scores.iter().enumerate().filter(|(intent, _)| *intent != best);
        let rival = rivals.map(|(_, score)| *score).fold(0.0, f32::max);

        let lead = (score - 0.7 * rival).min(score - background + SURE_LEAD - 0.1).max(0.0);
        let sure = lead >= SURE_LEAD && by_centroid[best] >= SURE_LIKENESS;
        let words_agree = by_words.clear && by_words.best == best && score >= LIKELY_SCORE;
        let stands_out = score >= CLEAR_SCORE && score - rival >= CLEAR_MARGIN;
        let trails_by = (background - score) / BACKGROUND_HANDICAP;
        let is_ahead = (stands_out && trails_by < 1.0) || (words_agree && trails_by < 2.0);
        let least_likeness =
            if self.purposes[best].is_for_an_action { CLEAR_LIKENESS } else { CLEAR_LIKENESS_TO_TOPIC };
        let clear = sure || (is_ahead && by_centroid[best] >= least_likeness);
        // As in the lexical stage, 0.85 is where sure begins.
        let confidence = match (sure, clear) {
            (true, _) => 0.85 + 0.14 * (2.0 * (lead - SURE_LEAD)).tanh(),
            (_, true) => 0.7 + 0.14 * (lead / SURE_LEAD).min(1.0),
            _ => 0.69 * (lead / SURE_LEAD).min(1.0),
        };
        let least = LIKELY_SCORE.max(score / 2.0).max(background - LIKELY_HANDICAP);
        let on_its_topic = || self.on_the_same_topic(&vector).or(by_words.likely[0].map(usize::from));
        let also_offered = if clear { Some(best) } else { on_its_topic() };
        let raised =
            |(intent, score): (usize, &f32)| if Some(intent) == also_offered { least.max(*score) } else { *score };
        let likely = likeliest(scores.iter().enumerate().map(raised), least);
        let verdict = Verdict { best, confidence, clear, sure, likely };
        let object = self.embedder.objects.read(&states);
        if self.is_a_neighbour(&actions, &object, best) { verdict.doubted() } else { verdict }
    }

    /// Whether a message asks for another action than the intent's, or for the same action on another thing.
    fn is_a_neighbour(&self, actions: &Strengths, object: &Object, intent: usize) -> bool {
        let purpose = &self.purposes[intent];
        purpose.excludes(actions)
            || self.objects[intent].exclude(object, purpose.shared_with(actions), self.embedder.kind)
    }

    /// A request for another action scores low, and the intent on its topic is still worth offering.
    fn on_the_same_topic(&self, vector: &DVector<f32>) -> Option<usize> {
        let likeness = |class: usize| {
            let topic = self.centroids.view((0, class), (DIMENSIONS, 1));
            topic.dot(vector) / topic.norm()
        };
        let intents = self.purposes.len();
        let (intent, most) = DVector::from_fn(intents, |intent, _| likeness(intent)).argmax();
        (most >= SAME_TOPIC.max(likeness(intents) - BACKGROUND_HANDICAP)).then_some(intent)
    }
}

fn mean(class: &[Embedded]) -> DVector<f32> {
    class.iter().map(|text| &text.features).sum::<DVector<f32>>() / class.len() as f32
}

/// Shrinks the directions in which one intent's wordings differ among themselves, as those say little of the intent.
/// It holds the Cholesky factor of the identity plus their covariance.
struct Whitening(DMatrix<f32>);

impl Whitening {
    fn of(classes: &[Vec<Embedded>]) -> Whitening {
        let mut deviations = Vec::new();
        for class in classes {
            let mean = mean(class);
            deviations.extend(class.iter().map(|text| &text.features - &mean));
        }
        let deviations = DMatrix::from_columns(&deviations);
        let scatter = &deviations * deviations.transpose();
        let scale = WHITENING * FEATURES as f32 / scatter.trace().max(1.0);
        let covariance = scatter * scale + DMatrix::identity(FEATURES, FEATURES);
        Whitening(covariance.cholesky().expect("a covariance plus the identity is positive definite").unpack())
    }
}

fn whiten(whitening: Option<&Whitening>, features: DVector<f32>) -> DVector<f32> {
    match whitening {
        Some(Whitening(factor)) => factor.solve_lower_triangular_unchecked(&features).normalize(),
        None => features,
    }
}
