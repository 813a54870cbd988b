//! Writes the types and generics of rustdoc's JSON as Rust that compiles in another crate.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::{Library, list, text, variant};

const PRELUDE: &str = "AsRef Box Clone Copy Default Eq Fn FnMut FnOnce From Into IntoIterator Iterator \
    Future Option Ord PartialEq PartialOrd Send Sized String Sync TryFrom Unpin Vec";

#[derive(Clone)]
pub(super) struct Syntax<'a> {
    pub libraries: &'a BTreeMap<String, Library>,
    /// The one whose JSON is being read.
    pub library: &'a Library,
    /// What `Self` and other type parameters stand for.
    pub replaced: BTreeMap<String, String>,
    /// The name for lifetimes that were left out, where a free function cannot leave them out.
    pub elided: Option<&'static str>,
}

/// Writes each element of a JSON list.
pub(super) fn each(all: &Value, write: impl Fn(&Value) -> Result<String>) -> Result<Vec<String>> {
    list(all).map(write).collect()
}

/// `<a, b>`, or nothing for no parts.
pub(super) fn angled(parts: &[String]) -> String {
    if parts.is_empty() {
        return String::new();
    }
    format!("<{}>", parts.join(", "))
}

impl<'a> Syntax<'a> {
    pub(super) fn replacing(&self, parameter: &str, with: &str) -> Self {
        let mut syntax = self.clone();
        syntax.replaced.insert(parameter.into(), with.into());
        syntax
    }

    pub(super) fn eliding(&self, lifetime: &'static str) -> Self {
        let mut syntax = self.clone();
        syntax.elided = Some(lifetime);
        syntax
    }

    /// The library that defines an item, and its public name there.
    pub(super) fn owner(&self, id: &Value) -> Option<(&'a Library, &'a super::Export)> {
        let definition = self.library.definition(id);
        let library = self.libraries.get(*definition.first()?)?;
        let mut exports = library.exports.iter();
        let export = exports.find(|it| library.definition(&it.id) == definition)?;
        Some((library, export))
    }

    /// Rustdoc knows only where a foreign item is defined. Most are exported near the top of their crate.
    pub(super) fn public_name(&self, id: &Value) -> Result<String> {
        Ok(match self.library.definition(id)[..] {
            ["core", "result", "Result"] => "Result".into(),
            ["core" | "alloc" | "std", module, .., name] => {
                if PRELUDE.split(' ').any(|it| it == name) {
                    name.into()
                } else {
                    format!("std::{module}::{name}")
                }
            }
            ["serde_core", module, name] => format!("serde::{module}::{name}"),
            [library, .., name] if !self.libraries.contains_key(library) => {
                format!("{library}::{name}")
            }
            ref definition => {
                let unnamed = || format!("{} has no public name", definition.join("::"));
                self.owner(id).with_context(unnamed)?.1.path.clone()
            }
        })
    }

    fn lifetime(&self, lifetime: &Value) -> String {
        match (text(lifetime), self.elided) {
            ("" | "'_", Some(name)) | (name, _) => name.into(),
        }
    }

    pub(super) fn of_type(&self, ty: &Value) -> Result<String> {
        Ok(match variant(ty) {
            ("resolved_path", path) => self.path(path, Vec::new())?,
            ("primitive", name) => text(name).replace("never", "!"),
            ("generic", name) => {
                let replacement = self.replaced.get(text(name));
                replacement.map_or(text(name), String::as_str).into()
            }
            ("tuple", parts) => match &each(parts, |it| self.of_type(it))?[..] {
                [only] => format!("({only},)"),
                parts => format!("({})", parts.join(", ")),
            },
            ("slice", element) => format!("[{}]", self.of_type(element)?),
            ("array", it) => format!("[{}; {}]", self.of_type(&it["type"])?, text(&it["len"])),
            ("impl_trait", bounds) => format!("impl {}", self.bounds(bounds)?),
            ("dyn_trait", it) => {
                let mut bounds = each(&it["traits"], |it| self.trait_bound(it))?;
                bounds.extend(
                    it["lifetime"]
                        .is_string()
                        .then(|| self.lifetime(&it["lifetime"])),
                );
                format!("dyn {}", bounds.join(" + "))
            }
            ("borrowed_ref", it) => {
                let mut target = self.of_type(&it["type"])?;
                if matches!(variant(&it["type"]).0, "dyn_trait" | "impl_trait") {
                    target = format!("({target})");
                }
                let mutable = if it["is_mutable"] == true { "mut " } else { "" };
                let lifetime = self.lifetime(&it["lifetime"]) + " ";
                format!("&{}{mutable}{target}", lifetime.trim_start())
            }
            ("qualified_path", it) => {
                format!("{}::{}", self.of_type(&it["self_type"])?, text(&it["name"]))
            }
            (kind, _) => bail!("types of the kind {kind} are not supported yet"),
        })
    }

    /// A type or a trait with its arguments, followed by `more` of them.
    pub(super) fn path(&self, path: &Value, more: Vec<String>) -> Result<String> {
        let name = self.public_name(&path["id"])?;
        let (kind, args) = variant(&path["args"]);
        if kind == "parenthesized" {
            let inputs = each(&args["inputs"], |it| self.of_type(it))?.join(", ");
            return Ok(format!("{name}({inputs}){}", self.output(&args["output"])?));
        }
        let plain = each(&args["args"], |arg| match variant(arg) {
            ("lifetime", lifetime) => Ok(self.lifetime(lifetime)),
            (_, ty) => self.of_type(ty),
        })?;
        let named = each(&args["constraints"], |it| {
            let binding = match variant(&it["binding"]) {
                ("equality", it) => format!(" = {}", self.of_type(&it["type"])?),
                (_, bounds) => format!(": {}", self.bounds(bounds)?),
            };
            Ok(format!("{}{binding}", text(&it["name"])))
        })?;
        Ok(name + &angled(&[plain, named, more].concat()))
    }

    pub(super) fn output(&self, ty: &Value) -> Result<String> {
        if ty.is_null() {
            return Ok(String::new());
        }
        Ok(format!(" -> {}", self.of_type(ty)?))
    }

    fn trait_bound(&self, bound: &Value) -> Result<String> {
        let lifetimes = each(&bound["generic_params"], |it| Ok(text(&it["name"]).into()))?;
        let path = self.path(&bound["trait"], Vec::new())?;
        Ok(if bound["modifier"] == "maybe" {
            format!("?{path}")
        } else if lifetimes.is_empty() {
            path
        } else {
            format!("for{} {path}", angled(&lifetimes))
        })
    }

    pub(super) fn bounds(&self, bounds: &Value) -> Result<String> {
        let bounds = each(bounds, |bound| match variant(bound) {
            ("trait_bound", it) => self.trait_bound(it),
            ("outlives", lifetime) => Ok(self.lifetime(lifetime)),
            (_, captured) => {
                let names = each(captured, |it| Ok(self.lifetime(variant(it).1)))?;
                Ok(format!("use<{}>", names.join(", ")))
            }
        })?;
        Ok(bounds.join(" + "))
    }

    /// The parameters and the `where` clause for a function that has all these generics at once.
    pub(super) fn generics(&self, all: &[&Value]) -> Result<(Vec<String>, String)> {
        let (mut parameters, mut clauses) = (Vec::new(), Vec::new());
        let outlived = |it: &Value| Vec::from_iter(list(&it["outlives"]).map(text)).join(" + ");
        for parameter in all.iter().flat_map(|it| list(&it["params"])) {
            let (name, (_, it)) = (text(&parameter["name"]), variant(&parameter["kind"]));
            if it["is_synthetic"] != true && !self.replaced.contains_key(name) {
                parameters.push(name.to_owned());
                clauses.push((name.to_owned(), outlived(it) + &self.bounds(&it["bounds"])?));
            }
        }
        for predicate in all.iter().flat_map(|it| list(&it["where_predicates"])) {
            clauses.push(match variant(predicate) {
                ("lifetime_predicate", it) => (text(&it["lifetime"]).into(), outlived(it)),
                (_, it) => (self.of_type(&it["type"])?, self.bounds(&it["bounds"])?),
            });
        }
        parameters.sort_by_key(|it| !it.starts_with('\''));
        clauses.retain(|(_, bounds)| !bounds.is_empty());
        let clauses = Vec::from_iter(clauses.iter().map(|(it, bounds)| format!("{it}: {bounds}")));
        let keyword = if clauses.is_empty() { "" } else { " where " };
        Ok((parameters, format!("{keyword}{}", clauses.join(", "))))
    }
}
