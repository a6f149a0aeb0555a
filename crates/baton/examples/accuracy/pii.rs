//! Measures the PII detector on the part of a data set that it was neither trained nor tuned on.

use std::time::Instant;

use baton_privacy::Detector;
use serde::Deserialize;

use crate::percent;

const KINDS: [(&str, &str); 8] = [
    ("name", "PERSON"),
    ("address", "STREET_ADDRESS"),
    ("card", "CREDIT_CARD"),
    ("phone", "PHONE_NUMBER"),
    ("email", "EMAIL_ADDRESS"),
    ("ssn", "US_SSN"),
    ("iban", "IBAN_CODE"),
    ("ip", "IP_ADDRESS"),
];

#[derive(Deserialize)]
pub struct Labelled {
    text: String,
    template: Option<usize>,
    spans: Vec<Span>,
}

#[derive(Deserialize)]
struct Span {
    r#type: String,
    start: usize,
    end: usize,
}

pub fn measure(name: &str, texts: &[Labelled]) {
    let detector = Detector::default();
    // The texts of odd templates, or else every fourth, which training skips.
    let is_held_out = |index: usize, text: &Labelled| text.template.map_or(index.is_multiple_of(4), |id| id % 2 == 1);
    let held_out = texts.iter().enumerate().filter(|(index, text)| is_held_out(*index, text));
    let results = Vec::from_iter(held_out.map(|(_, text)| (&text.spans, detector.find(&text.text))));
    println!("\n| {name}, {} held out | Values | Precision | Recall | Wholly covered |", results.len());
    println!("|---|---|---|---|---|");
    for (kind, label) in KINDS {
        let (mut found, mut right, mut labelled, mut touched, mut covered) = (0, 0, 0, 0, 0);
        for (spans, all) in &results {
            let ours = Vec::from_iter(all.iter().filter(|found| found.kind == kind).map(|found| &found.range));
            let theirs = Vec::from_iter(spans.iter().filter(|span| span.r#type == label));
            found += ours.len();
            right += ours
                .iter()
                .filter(|our| theirs.iter().any(|span| our.start < span.end && span.start < our.end))
                .count();
            for span in theirs {
                labelled += 1;
                touched += usize::from(ours.iter().any(|our| our.start < span.end && span.start < our.end));
                covered += usize::from(ours.iter().any(|our| our.start <= span.start && span.end <= our.end));
            }
        }
        if labelled > 0 {
            let (precision, recall) = (percent(right, found), percent(touched, labelled));
            println!("| {kind} | {labelled} | {precision} | {recall} | {} |", percent(covered, labelled));
        }
    }
    let (start, rounds) = (Instant::now(), 50);
    (0..rounds).flat_map(|_| texts).for_each(|labelled| drop(std::hint::black_box(detector.find(&labelled.text))));
    println!("\n{:.0} messages a second on one core", (rounds * texts.len()) as f64 / start.elapsed().as_secs_f64());
}
