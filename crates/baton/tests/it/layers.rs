//! The engine's modules depend on each other in one direction, which is the order that its `lib.rs` lists them in.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

fn files_of(module: &Path) -> Vec<PathBuf> {
    match fs::read_dir(module) {
        Ok(entries) => entries.flat_map(|entry| files_of(&entry.unwrap().path())).collect(),
        Err(_) => vec![module.with_extension("rs")],
    }
}

#[test]
fn no_module_of_the_engine_uses_a_later_one() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../engine/src");
    let root = fs::read_to_string(source.join("lib.rs")).unwrap();
    let declaration = Regex::new(r"(?m)^(?:pub )?mod (\w+);").unwrap();
    let modules = Vec::from_iter(declaration.captures_iter(&root).map(|found| found.extract::<1>().1[0]));
    let (path, word) = (Regex::new(r"crate::(\w+|\{[^}]*\})").unwrap(), Regex::new(r"\w+").unwrap());
    // A name that the root exports stands for the module that it comes from.
    let exports = |module: &str, name: &str| {
        let line = root.lines().find(|line| line.starts_with(&format!("pub use {module}::"))).unwrap_or_default();
        word.find_iter(line).skip(2).any(|own| own.as_str() == name)
    };

    let mut uses = 0;
    for (place, module) in modules.iter().enumerate() {
        for file in files_of(&source.join(module)) {
            let text = fs::read_to_string(&file).unwrap();
            for name in path.captures_iter(&text).flat_map(|found| word.find_iter(found.extract::<1>().1[0])) {
                let name = name.as_str();
                let later = modules[place + 1..].iter().find(|later| **later == name || exports(later, name));
                assert_eq!(later, None, "{} uses `{name}`", file.display());
                uses += 1;
            }
        }
    }
    assert!(uses > modules.len());
}
