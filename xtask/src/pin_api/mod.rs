//! Pins the public Rust API by writing code that uses all of it, in `tests/released/api`.
//!
//! The compiler then decides whether a later change breaks a user. Rustdoc's JSON, which is unstable, is
//! read only here and never in CI.

mod items;
mod syntax;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use xtask::Shell;

/// Only rustdoc gets the variable, since cargo would build everything again if it saw it.
const RUSTDOC: &str = "#!/bin/sh\nRUSTC_BOOTSTRAP=1 exec rustdoc \"$@\"\n";

pub(crate) fn run(root: &Path) -> Result<()> {
    let source = root.join("tests/released/api/src");
    let version = env!("CARGO_PKG_VERSION");
    let release = format!("v{}", version.replace(['.', '-'], "_"));
    let folder = source.join(&release);
    ensure!(!folder.exists(), "{version} is pinned already");

    let metadata = duct::cmd!("cargo", "metadata", "--no-deps", "--format-version=1");
    let metadata: Value = serde_json::from_str(&metadata.dir(root).read()?)?;
    let target = Path::new(text(&metadata["target_directory"]));
    let rustdoc = target.join("unstable-rustdoc");
    fs::write(&rustdoc, RUSTDOC)?;
    fs::set_permissions(&rustdoc, fs::Permissions::from_mode(0o755))?;
    let args = "doc --workspace --all-features --no-deps --lib";
    Shell::new(root)
        .env("RUSTDOC", rustdoc)
        .env("RUSTDOCFLAGS", "-Z unstable-options --output-format json")
        .run("cargo", args.split(' '))?;

    let mut libraries = BTreeMap::new();
    for package in list(&metadata["packages"]) {
        let is_library = list(&package["targets"]).any(|it| it["kind"][0] == "lib");
        if is_library && package["publish"].is_null() {
            let name = text(&package["name"]).replace('-', "_");
            let json = fs::read(target.join(format!("doc/{name}.json")))?;
            libraries.insert(name, Library::new(package, serde_json::from_slice(&json)?));
        }
    }

    let mut files = Vec::new();
    for name in libraries.keys() {
        let code = items::uses_of(name, &libraries).with_context(|| format!("pin {name}"))?;
        files.push((name, code));
    }
    fs::create_dir(&folder)?;
    let mut lib = fs::read_to_string(source.join("lib.rs"))?;
    lib += &format!("\n#[rustfmt::skip]\nmod {release} {{\n");
    for (name, code) in files {
        fs::write(folder.join(name).with_extension("rs"), code)?;
        lib += &format!("    mod {name};\n");
    }
    Ok(fs::write(source.join("lib.rs"), lib + "}\n")?)
}

/// A published crate, as rustdoc describes it.
struct Library {
    package: String,
    features: Vec<String>,
    docs: Value,
    exports: Vec<Export>,
}

/// A public name of a library.
struct Export {
    path: String,
    /// Rustdoc's number for the item, which may be another crate's.
    id: Value,
    /// The features without which it is not there.
    features: Vec<String>,
}

impl Library {
    fn new(package: &Value, docs: Value) -> Self {
        let features = package["features"].as_object().into_iter().flatten();
        let mut library = Self {
            package: text(&package["name"]).to_owned(),
            features: features.map(|(name, _)| name.clone()).collect(),
            docs,
            exports: Vec::new(),
        };
        let root = library.item(&library.docs["root"]);
        let mut exports = library.exports_of(root, text(&root["name"]), &[]);
        exports.sort_by(|a, b| a.path.cmp(&b.path));
        library.exports = exports;
        library
    }

    fn item(&self, id: &Value) -> &Value {
        &self.docs["index"][id.to_string()]
    }

    /// Where an item is defined, private modules included.
    fn definition(&self, id: &Value) -> Vec<&str> {
        let path = &self.docs["paths"][id.to_string()]["path"];
        list(path).map(text).collect()
    }

    fn features_of(&self, item: &Value) -> Vec<String> {
        let attributes = list(&item["attrs"]).map(|it| text(&it["other"]));
        let conditions = String::from_iter(attributes.filter(|it| it.contains("CfgTrace")));
        let is_named = |name: &&String| conditions.contains(&format!("{name:?}"));
        self.features.iter().filter(is_named).cloned().collect()
    }

    fn exports_of(&self, module: &Value, path: &str, features: &[String]) -> Vec<Export> {
        let mut exports = Vec::new();
        for item in list(&module["inner"]["module"]["items"]).map(|id| self.item(id)) {
            let named = item["inner"].get("use").unwrap_or(item);
            let export = Export {
                path: format!("{path}::{}", text(&named["name"])),
                id: named["id"].clone(),
                features: [features, &self.features_of(item)].concat(),
            };
            exports.extend(self.exports_of(self.item(&export.id), &export.path, &export.features));
            exports.push(export);
        }
        exports
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// The variant and the content of an enum in rustdoc's JSON.
fn variant(value: &Value) -> (&str, &Value) {
    let first = value.as_object().and_then(|it| it.iter().next());
    first.map_or((text(value), value), |(name, content)| (name, content))
}
