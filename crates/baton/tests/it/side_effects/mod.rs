//! Generated projects and conversations never make a wrong side effect.
//!
//! The checks see only what the tools receive and what the customer and the desk are told.
//! `EFFECT_CASES` sets how many cases run, and `EFFECT_SEED` runs one and prints all its faults.

mod checks;
mod conversations;
mod corrections;
mod coverage;
mod flows;
mod outside;
mod projects;
mod transcript;

use std::collections::BTreeMap;

use baton_engine::Project;
use rand::SeedableRng;
use rand::rngs::StdRng;

use checks::{Fault, Property};
use coverage::Coverage;
use projects::{Design, Kind};

const QUICK_CASES: u64 = 300;

fn setting(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

fn compile(design: &Design) -> Project {
    let compilation = baton_abl::compile(&crate::support::project(&design.source));
    assert!(!compilation.has_errors(), "{:#?}\n{}", compilation.diagnostics, design.source);
    Project::new(compilation.program, None)
}

fn run_case(seed: u64, coverage: &mut Coverage) -> (Design, Vec<Fault>) {
    let mut random = StdRng::seed_from_u64(seed);
    let design = projects::generate(&mut random);
    let project = compile(&design);

    let transcript = conversations::wander(&design, &project, &mut random);
    let mut faults = checks::check(&design, &transcript, coverage);
    if design.kind == Kind::Flow {
        faults.extend(corrections::check(&design, &project, &mut random, coverage));
    }
    (design, faults)
}

#[test]
fn no_generated_conversation_makes_a_wrong_side_effect() {
    let only_seed = setting("EFFECT_SEED");
    let seeds = match only_seed {
        Some(seed) => seed..seed + 1,
        None => 0..setting("EFFECT_CASES").unwrap_or(QUICK_CASES),
    };
    let mut coverage = Coverage::default();
    let mut failed_seeds: BTreeMap<Property, Vec<u64>> = BTreeMap::new();
    for seed in seeds {
        let case = std::panic::AssertUnwindSafe(|| run_case(seed, &mut coverage));
        let (design, faults) = std::panic::catch_unwind(case).unwrap_or_else(|_| panic!("seed {seed} panicked"));
        for fault in faults {
            let failed = failed_seeds.entry(fault.property).or_default();
            if failed.is_empty() || only_seed.is_some() {
                println!("==== seed {seed}\n{}\n{fault}", design.source);
            }
            if failed.last() != Some(&seed) {
                failed.push(seed);
            }
        }
    }

    println!("{coverage}");
    for (property, seeds) in &failed_seeds {
        println!("{property:?} fails in {} cases, first {:?}", seeds.len(), &seeds[..seeds.len().min(10)]);
    }
    assert!(failed_seeds.is_empty(), "the first case of each fault is printed above, and EFFECT_SEED runs another");
    if only_seed.is_none() {
        assert_eq!(coverage.missing(), [], "some situations never arose");
    }
}
