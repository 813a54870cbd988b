//! Checks that the folders of `st-tasks` import only downward. The order is read from the picture in
//! `ARCHITECTURE.md`, so that the two cannot drift apart.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use proc_macro2::{Delimiter, Ident, TokenStream, TokenTree};
use walkdir::WalkDir;

const SOURCE: &str = "crates/st-tasks/src";
const MOST_MODULES: usize = 20;

pub(crate) fn check(root: &Path) -> Result<()> {
    let order = order_in(&fs::read_to_string(root.join("ARCHITECTURE.md"))?);
    let (mut modules, mut faults) = (BTreeSet::new(), Vec::new());
    for entry in WalkDir::new(root.join(SOURCE)).sort_by_file_name() {
        let path = entry?.into_path();
        let inner = path.strip_prefix(root.join(SOURCE))?;
        if inner.extension() != Some("rs".as_ref()) || inner == "lib.rs" {
            continue;
        }
        let module = module_path(inner);
        let found = upward_imports(&order, &module, &fs::read_to_string(&path)?);
        let found = found.with_context(|| format!("cannot read {}", path.display()))?;
        faults.extend(
            found
                .iter()
                .map(|it| format!("{SOURCE}/{}:{it}", inner.display())),
        );
        modules.insert(module[0].clone());
    }
    ensure!(
        modules == order.iter().cloned().collect(),
        "ARCHITECTURE.md shows the layers {order:?}, and {SOURCE} has {modules:?}"
    );
    ensure!(
        modules.len() <= MOST_MODULES,
        "{SOURCE} has over {MOST_MODULES} top-level modules"
    );
    ensure!(
        faults.is_empty(),
        "a folder may import only from those before it in ARCHITECTURE.md\n{}",
        faults.join("\n")
    );
    Ok(())
}

/// The folders of the picture, lowest first. Its rows begin with their number, and name folders as `name/`.
fn order_in(architecture: &str) -> Vec<String> {
    let rows = architecture.lines().rev().filter(|line| {
        line.split(' ')
            .next()
            .is_some_and(|it| it.parse::<u8>().is_ok())
    });
    let folders = rows
        .flat_map(str::split_whitespace)
        .filter_map(|word| word.strip_suffix('/'));
    folders.map(String::from).collect()
}

fn module_path(file: &Path) -> Vec<String> {
    let file = file.with_extension("");
    let names = file.iter().filter(|name| *name != "mod");
    names
        .map(|name| name.to_string_lossy().into_owned())
        .collect()
}

/// A line for each path in `code` that leads out of `module`'s folder to anything but a lower one.
fn upward_imports(order: &[String], module: &[String], code: &str) -> Result<Vec<String>> {
    let lower = Vec::from_iter(
        order
            .iter()
            .take_while(|it| **it != module[0])
            .chain([&module[0]]),
    );
    let mut named = Vec::new();
    let tokens = code.parse().map_err(|why| anyhow!("{why}"))?;
    collect_root_names(tokens, module.len(), &mut named);
    named.retain(|name| !lower.iter().any(|lower| name == lower));
    let fault = |name: &Ident| format!("{}: {} uses {name}", name.span().start().line, module[0]);
    Ok(named.iter().map(fault).collect())
}

/// Finds the names that are looked up in the crate's root: after `crate::`, or after `depth` times `super::`.
fn collect_root_names(tokens: TokenStream, depth: usize, named: &mut Vec<Ident>) {
    let tokens = Vec::from_iter(tokens);
    let is = |at: Option<usize>, text: &str| at.is_some_and(|at| tokens[at].to_string() == text);
    for (at, token) in tokens.iter().enumerate() {
        let follows = |word, steps: usize| {
            is(at.checked_sub(3 * steps), word) && is(at.checked_sub(3 * steps - 1), ":")
        };
        let is_at_root = follows("crate", 1) || (1..=depth).all(|steps| follows("super", steps));
        match token {
            TokenTree::Ident(name) if is_at_root => named.push(name.clone()),
            TokenTree::Punct(glob) if is_at_root => {
                named.push(Ident::new("everything", glob.span()))
            }
            TokenTree::Group(list) if is_at_root => {
                let list = Vec::from_iter(list.stream());
                for path in list.split(|it| it.to_string() == ",") {
                    if let Some(TokenTree::Ident(name)) = path.first() {
                        named.push(name.clone());
                    }
                }
            }
            TokenTree::Group(group) => {
                let is_module =
                    group.delimiter() == Delimiter::Brace && is(at.checked_sub(2), "mod");
                collect_root_names(group.stream(), depth + usize::from(is_module), named);
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn faults(file: &str, code: &str) -> Vec<String> {
        let order = order_in("2  api/\n1  sys/  store/   the graph\n0  model/\nnot/ a row/");
        upward_imports(&order, &module_path(file.as_ref()), code).unwrap()
    }

    #[test]
    fn lower_folders_and_those_to_the_left_may_be_used() {
        let code = "use crate::{model::Id, sys, store::news}; pub(crate) fn f() {} // crate::api";
        assert_eq!(faults("store/mod.rs", code), [""; 0]);
        assert_eq!(
            faults(
                "sys/lock.rs",
                "use super::home; mod tests { use super::super::home; }"
            ),
            [""; 0]
        );
    }

    #[test]
    fn every_way_upward_is_found() {
        for (file, code, fault) in [
            (
                "sys/lock.rs",
                "\nuse crate::store::Store;",
                "2: sys uses store",
            ),
            (
                "sys/lock.rs",
                "use crate::{model, api::{A, B}};",
                "1: sys uses api",
            ),
            (
                "sys/lock.rs",
                "fn f() { g!(crate::Project::open()) }",
                "1: sys uses Project",
            ),
            ("sys/lock.rs", "use super::super::api;", "1: sys uses api"),
            ("sys/mod.rs", "use super::store;", "1: sys uses store"),
            ("model/mod.rs", "use crate::*;", "1: model uses everything"),
        ] {
            assert_eq!(faults(file, code), [fault]);
        }
    }
}
