//! The manual's examples are real.

use crate::support::*;

/// The blocks of one language on a page.
fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

#[test]
fn every_abl_example_compiles_without_a_warning() {
    let docs = std::fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut compiled = 0;
    for path in docs.chain([repository().join("README.md")]).filter(|path| path.is_file()) {
        let page = std::fs::read_to_string(&path).unwrap();
        for example in blocks(&page, "abl") {
            assert_eq!(complaints(&project(example)), [], "{}:\n{example}", path.display());
            compiled += 1;
        }
    }
    assert!(compiled >= 5, "only {compiled} examples were found");
    assert_eq!(complaints(&library()), []);
}
