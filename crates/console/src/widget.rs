//! Joins the widget's modules into the one classic script that a page embeds.
//!
//! They share a scope there, so a name at the top level of one must be in no other, and an import cannot rename.

use rust_embed::{Embed, EmbeddedFile};

use crate::Asset;

#[derive(Embed)]
#[folder = "widget"]
struct Sources;

/// Each comes after those that it imports.
const MODULES: [&str; 11] = [
    "dom.js",
    "rich-text.js",
    "styles.js",
    "labels.js",
    "translator.js",
    "tab-storage.js",
    "link.js",
    "composer.js",
    "offers.js",
    "chat.js",
    "element.js",
];

pub(crate) fn script() -> Option<Asset> {
    let mut script = String::from("(() => {\n\"use strict\";\nif (customElements.get(\"baton-chat\")) return;\n");
    let mut hash = [0; 32];
    for module in MODULES.map(Sources::get) {
        let EmbeddedFile { data, metadata } = module?;
        append(&mut script, std::str::from_utf8(&data).ok()?);
        hash.iter_mut().zip(metadata.sha256_hash()).for_each(|(byte, own)| *byte ^= own);
    }
    script += "})();\n";
    Some(Asset { bytes: script.into_bytes().into(), media_type: "text/javascript".into(), hash })
}

/// Leaves out the module's imports, and the word `export`.
fn append(script: &mut String, module: &str) {
    let mut is_in_import = false;
    for line in module.lines() {
        if is_in_import || line.starts_with("import ") {
            is_in_import = !line.ends_with(';');
        } else {
            script.extend([line.strip_prefix("export ").unwrap_or(line), "\n"]);
        }
    }
}
