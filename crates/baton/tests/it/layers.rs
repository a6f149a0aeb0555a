//! The modules of the engine, and those of the gateway, depend on each other in one direction.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

fn source_of(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(name).join("src")
}

fn files_of(module: &Path) -> Vec<PathBuf> {
    match fs::read_dir(module) {
        Ok(entries) => entries.flat_map(|entry| files_of(&entry.unwrap().path())).collect(),
        Err(_) => vec![module.with_extension("rs")],
    }
}

/// In the order that the file lists them in.
fn declared_modules(text: &str) -> Vec<&str> {
    let declaration = Regex::new(r"(?m)^(?:pub(?:\(crate\))? )?mod (\w+);").unwrap();
    declaration.captures_iter(text).map(|found| found.extract::<1>().1[0]).collect()
}

/// Each word that follows `prefix` in a path: `a` of `PREFIX::a::b`, and both of `PREFIX::{a, b}`.
fn names_under(prefix: &str, module: &Path) -> BTreeSet<String> {
    let path = Regex::new(&format!(r"{prefix}::(\w+|\{{[^}}]*\}})")).unwrap();
    let word = Regex::new(r"\w+").unwrap();
    let mut names = BTreeSet::new();
    for file in files_of(module) {
        let text = fs::read_to_string(file).unwrap();
        for found in path.captures_iter(&text) {
            names.extend(word.find_iter(&found[1]).map(|name| name.as_str().to_owned()));
        }
    }
    names
}

fn assert_no_module_uses_a_later_one(source: &Path) {
    let root = fs::read_to_string(source.join("lib.rs")).unwrap();
    let modules = declared_modules(&root);
    let word = Regex::new(r"\w+").unwrap();
    // A name that the root exports stands for the module that it comes from.
    let exports = |module: &str, name: &str| {
        let lines = root.lines().filter_map(|line| line.strip_prefix("pub use "));
        let lines = lines.filter_map(|line| line.trim_start_matches("self::").strip_prefix(&format!("{module}::")));
        lines.flat_map(|line| word.find_iter(line)).any(|own| own.as_str() == name)
    };

    let mut uses = 0;
    for (place, module) in modules.iter().enumerate() {
        for name in names_under("crate", &source.join(module)) {
            let later = modules[place + 1..].iter().find(|later| **later == name || exports(later, &name));
            assert_eq!(later, None, "`{module}` uses `{name}`");
            uses += 1;
        }
    }
    assert!(uses > modules.len());
}

#[test]
fn no_module_of_the_engine_uses_a_later_one() {
    assert_no_module_uses_a_later_one(&source_of("engine"));
}

#[test]
fn no_module_of_the_gateway_uses_a_later_one() {
    assert_no_module_uses_a_later_one(&source_of("gateway"));
}

#[test]
fn the_modules_within_a_folder_of_the_gateway_form_no_circle() {
    let source = source_of("gateway");
    for folder in declared_modules(&fs::read_to_string(source.join("lib.rs")).unwrap()) {
        let Ok(listing) = fs::read_to_string(source.join(folder).join("mod.rs")) else { continue };
        let mut uses = BTreeMap::new();
        for module in declared_modules(&listing) {
            let mut used = names_under(&format!("crate::{folder}"), &source.join(folder).join(module));
            // A macro names its own module in full.
            used.remove(module);
            uses.insert(module, used);
        }
        // Takes away each module that uses no other that is left. Only a circle can remain.
        while let Some(&bottom) = uses.keys().find(|module| uses.keys().all(|other| !uses[*module].contains(*other))) {
            uses.remove(bottom);
        }
        assert!(uses.is_empty(), "in `{folder}`: {uses:?}");
    }
}
