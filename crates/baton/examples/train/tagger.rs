//! Trains the tagger on sentences written from the templates in `training/tagger`, and on real messages.

pub mod real;
pub mod typist;
pub mod writer;

use std::error::Error;
use std::fs;
use std::ops::Range;
use std::path::Path;

use baton_nlu::learned::Training;
use baton_nlu::tagger::{Field, Sought};

use self::real::RealMessages;
use self::writer::{Labelled, Writer};
use crate::templates::Rng;

const FIELDS: usize = 500_000;
const ASKED: usize = 800_000;
const VOLUNTEERED: usize = 600_000;
/// The share of features hidden in each example. Real messages never match a template in every feature.
const DROPOUT: f64 = 0.3;

pub fn train(data: &Path, crate_dir: &Path) -> Result<(), Box<dyn Error>> {
    let mut writer = Writer::new(crate_dir)?;
    let real = RealMessages::read(data)?;
    let weights = crate_dir.join("weights");
    fs::write(weights.join("tagger-fields.bin"), train_fields(&mut writer))?;
    let asked = train_spans(19, ASKED, || writer.reply(&real));
    fs::write(weights.join("tagger-asked.bin"), asked)?;
    let volunteered = train_spans(18, VOLUNTEERED, || writer.unasked(&real));
    fs::write(weights.join("tagger-volunteered.bin"), volunteered)?;
    Ok(())
}

fn train_fields(writer: &mut Writer) -> Vec<u8> {
    let mut training = Training::new(17, 0.1, 1e-3);
    for _ in 0..FIELDS {
        let Labelled { name, prompt, kind, direction } = writer.labelled_field();
        for example in Field::new(&name, &prompt).examples(kind, direction) {
            training.learn(&example);
        }
    }
    training.to_bytes()
}

fn train_spans(bits: u32, count: usize, mut next: impl FnMut() -> (Sought, String)) -> Vec<u8> {
    let mut training = Training::new(bits, 0.17, 0.0);
    let mut rng = Rng::new(2);
    for _ in 0..count {
        let (sought, marked) = next();
        let (text, value) = unmark(&marked);
        if let Some(example) = sought.example(&text, value, |features| features.retain(|_| !rng.chance(DROPOUT))) {
            training.learn(&example);
        }
    }
    training.to_bytes()
}

/// The text without its square brackets, and the bytes that were between them.
fn unmark(marked: &str) -> (String, Option<Range<usize>>) {
    let value = marked.find('[').zip(marked.find(']')).map(|(open, close)| open..close - 1);
    (marked.replace(['[', ']'], ""), value)
}
