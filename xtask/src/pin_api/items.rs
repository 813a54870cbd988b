//! For each kind of public item, lines of Rust that compile only while the item can be used as it is now.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::syntax::{Syntax, angled, each};
use super::{Export, Library, list, text, variant};

/// Traits that stable Rust cannot name, and `Drop`, which no user calls.
const LEFT_OUT: [&str; 4] = ["Drop", "Freeze", "StructuralPartialEq", "UnsafeUnpin"];

/// The file for one library: a module for each of its public names.
pub(super) fn uses_of(name: &str, libraries: &BTreeMap<String, Library>) -> Result<String> {
    let library = &libraries[name];
    let syntax = Syntax {
        libraries,
        library,
        replaced: BTreeMap::new(),
        elided: None,
    };
    let package = &library.package;
    let mut code = format!(
        "// Written by `cargo xtask pin-api`. Do not edit.\n#![cfg(feature = \"{package}\")]\n\n"
    );
    for feature in &library.features {
        code += &format!("const _: bool = cfg!(feature = \"{package}-{feature}\");\n");
    }
    for export in &library.exports {
        let mut lines = item(&syntax, export).with_context(|| export.path.clone())?;
        // A method that is defined in an optional module shows that only by the types that it names.
        for line in lines.iter_mut().filter(|_| export.features.is_empty()) {
            let mut optional = library.exports.iter().filter(|it| !it.features.is_empty());
            if let Some(named) = optional.find(|it| line.contains(&it.path)) {
                line.insert_str(0, &conditions(library, &named.features));
            }
        }
        let module = export.path[name.len() + 2..].replace("::", "_");
        code += &conditions(library, &export.features);
        code += &format!("mod {module} {{\n    {}\n}}\n", lines.join("\n    "));
    }
    Ok(code)
}

fn conditions(library: &Library, features: &[String]) -> String {
    let condition = |name| format!("#[cfg(feature = \"{}-{name}\")] ", library.package);
    features.iter().map(condition).collect()
}

fn item(syntax: &Syntax<'_>, export: &Export) -> Result<Vec<String>> {
    let path = &export.path;
    let (library, original) = syntax.owner(&export.id).unwrap_or((syntax.library, export));
    let syntax = &Syntax {
        library,
        ..syntax.clone()
    };
    let item = library.item(&original.id);
    let (kind, it) = variant(&item["inner"]);
    let (parameters, _) = syntax.generics(&[&it["generics"]])?;
    let generics = angled(&parameters);
    let ty = format!("{path}{generics}");
    Ok(match kind {
        "" | "module" => vec![format!("use {path} as _;")],
        "function" => vec![call(syntax, item, path, &Value::Null)?],
        "constant" => vec![constant(syntax, item, path)?],
        "struct" | "enum" | "type_alias" if original.path != *path => {
            let original = &original.path;
            vec![format!(
                "fn is{generics}(it: {ty}) -> {original}{generics} {{ it }}"
            )]
        }
        "type_alias" => alias(syntax, it, path)?,
        "trait" => implementation(syntax, it, path)?,
        "struct" | "enum" => {
            let syntax = &syntax.replacing("Self", &ty);
            let mut lines = data(syntax, item, path, &generics)?;
            lines.extend(traits(syntax, it, &ty, &parameters)?);
            lines.extend(methods(syntax, it, path)?);
            lines
        }
        _ => bail!("items of the kind {kind} are not supported yet"),
    })
}

fn constant(syntax: &Syntax<'_>, item: &Value, path: &str) -> Result<String> {
    let ty = syntax.of_type(&variant(&item["inner"]).1["type"])?;
    Ok(format!("const {}: {ty} = {path};", text(&item["name"])))
}

/// The alias with all of its parameters, and with the defaults of those that have one.
fn alias(syntax: &Syntax<'_>, alias: &Value, path: &str) -> Result<Vec<String>> {
    let mut with_defaults = syntax.clone();
    for parameter in list(&alias["generics"]["params"]) {
        let default = &parameter["kind"]["type"]["default"];
        if !default.is_null() {
            let default = syntax.of_type(default)?;
            with_defaults = with_defaults.replacing(text(&parameter["name"]), &default);
        }
    }
    let line = |name, syntax: &Syntax<'_>| {
        let generics = angled(&syntax.generics(&[&alias["generics"]])?.0);
        let ty = syntax.of_type(&alias["type"])?;
        anyhow::Ok(format!(
            "fn {name}{generics}(it: {path}{generics}) -> {ty} {{ it }}"
        ))
    };
    let mut lines = vec![line("is", syntax)?];
    if !with_defaults.replaced.is_empty() {
        lines.push(line("is_by_default", &with_defaults)?);
    }
    Ok(lines)
}

/// A function's parameter names, and all of its declaration that follows its name.
fn signature(syntax: &Syntax<'_>, function: &Value, outer: &Value) -> Result<(String, String)> {
    let (mut parameters, clauses) = syntax.generics(&[outer, &function["generics"]])?;
    let (inputs, output) = (&function["sig"]["inputs"], &function["sig"]["output"]);
    let receiver = inputs[0][1].get("borrowed_ref");
    let lends_self = inputs[0][0] == "self"
        && receiver.is_some_and(|it| it["lifetime"].is_null())
        && syntax.replaced["Self"] != "Self";
    let lending = syntax.eliding("'this");
    let mut result = syntax.output(output)?;
    let mut types = each(inputs, |input| syntax.of_type(&input[1]))?;
    if lends_self && lending.output(output)? != result {
        parameters.insert(0, "'this".into());
        (types[0], result) = (lending.of_type(&inputs[0][1])?, lending.output(output)?);
    }
    if function["header"]["is_async"] == true {
        let value = result.strip_prefix(" -> ").unwrap_or("()");
        result = format!(" -> impl Future<Output = {value}> + Send");
    }
    let name = |(index, input): (usize, &Value)| match text(&input[0]) {
        "self" if syntax.replaced["Self"] != "Self" => "this".to_owned(),
        name if name.starts_with(char::is_lowercase) => name.to_owned(),
        _ => format!("argument_{index}"),
    };
    let names = Vec::from_iter(list(inputs).enumerate().map(name));
    let typed = Vec::from_iter(
        names
            .iter()
            .zip(types)
            .map(|(it, ty)| format!("{it}: {ty}")),
    );
    let declaration = format!(
        "{}({}){result}{clauses}",
        angled(&parameters),
        typed.join(", ")
    );
    Ok((names.join(", "), declaration))
}

/// A function with the same signature, which calls the one at `path`.
fn call(syntax: &Syntax<'_>, item: &Value, path: &str, outer: &Value) -> Result<String> {
    let function = &item["inner"]["function"];
    let (arguments, declaration) = signature(syntax, function, outer)?;
    let is_const = function["header"]["is_const"] == true;
    let (keyword, name) = (
        if is_const { "const fn" } else { "fn" },
        text(&item["name"]),
    );
    Ok(format!(
        "{keyword} {name}{declaration} {{ {path}({arguments}) }}"
    ))
}

/// Implements a trait with only its required methods, and calls all of them.
fn implementation(syntax: &Syntax<'_>, it: &Value, path: &str) -> Result<Vec<String>> {
    let mut lines = vec![
        "#[derive(Debug)] struct Mine;".to_owned(),
        format!("impl {path} for Mine {{"),
    ];
    let mut calls = Vec::new();
    for item in list(&it["items"]).map(|id| syntax.library.item(id)) {
        let (name, function) = (text(&item["name"]), item["inner"].get("function"));
        let function = function.context("only methods of traits are supported yet")?;
        if function["has_body"] == false {
            let (_, declaration) =
                signature(&syntax.replacing("Self", "Self"), function, &Value::Null)?;
            lines.push(format!("    fn {name}{declaration} {{ loop {{}} }}"));
        }
        let method = format!("{path}::{name}");
        calls.push(call(
            &syntax.replacing("Self", "Mine"),
            item,
            &method,
            &Value::Null,
        )?);
    }
    lines.push("}".into());
    lines.extend(calls);
    let supertraits = syntax.bounds(&it["bounds"])?;
    if !supertraits.is_empty() {
        lines.push(format!(
            "fn implies(it: impl {path}) -> impl {supertraits} {{ it }}"
        ));
    }
    if it["is_dyn_compatible"] == true {
        lines.push(format!("fn as_dyn(it: &dyn {path}) {{}}"));
    }
    Ok(lines)
}

fn is_exhaustive(item: &Value) -> bool {
    list(&item["attrs"]).all(|it| it != "non_exhaustive")
}

/// The fields of a struct, or the variants of an enum.
fn data(syntax: &Syntax<'_>, item: &Value, path: &str, generics: &str) -> Result<Vec<String>> {
    let Some(it) = item["inner"].get("enum") else {
        return fields(syntax, item, path, generics);
    };
    let (mut lines, mut patterns) = (Vec::new(), Vec::new());
    for variant in list(&it["variants"]).map(|id| syntax.library.item(id)) {
        let path = format!("{path}::{}", text(&variant["name"]));
        lines.extend(fields(syntax, variant, &path, generics)?);
        patterns.push(format!("{path} {{ .. }}"));
    }
    if is_exhaustive(item) && it["has_stripped_variants"] == false {
        let patterns = patterns.join(" | ");
        lines.push(format!(
            "fn has_no_other{generics}(it: {path}{generics}) {{ match it {{ {patterns} => {{}} }} }}"
        ));
    }
    Ok(lines)
}

/// Builds a struct or a variant if a user can, and otherwise reads each of its public fields.
fn fields(syntax: &Syntax<'_>, item: &Value, path: &str, generics: &str) -> Result<Vec<String>> {
    let (name, ty) = (text(&item["name"]), &syntax.replaced["Self"]);
    let (kind, content) = variant(&variant(&item["inner"]).1["kind"]);
    let ids = content.get("fields").unwrap_or(content);
    let mut fields = Vec::new();
    for field in list(ids)
        .filter(|id| !id.is_null())
        .map(|id| syntax.library.item(id))
    {
        let ty = syntax.of_type(&field["inner"]["struct_field"])?;
        fields.push((text(&field["name"]), ty));
    }
    let hides_some = content["has_stripped_fields"] == true || list(ids).any(Value::is_null);
    if is_exhaustive(item) && !hides_some {
        let prefix = if kind == "tuple" { "_" } else { "" };
        let names = Vec::from_iter(fields.iter().map(|(it, _)| format!("{prefix}{it}"))).join(", ");
        let typed = Vec::from_iter(fields.iter().map(|(it, ty)| format!("{prefix}{it}: {ty}")));
        let value = match kind {
            "tuple" => format!("{path}({names})"),
            _ if content.is_string() => path.to_owned(),
            _ => format!("{path} {{ {names} }}"),
        };
        return Ok(vec![format!(
            "fn {name}{generics}({}) -> {ty} {{ {value} }}",
            typed.join(", ")
        )]);
    }
    let read = |(field, field_type): &(&str, String)| {
        format!(
            "fn {name}_{field}{generics}(it: &{ty}) {{ if let {path} {{ {field}: it, .. }} = it {{ let _: *const {field_type} = it; }} }}"
        )
    };
    let mut lines = Vec::from_iter(fields.iter().map(read));
    if lines.is_empty() && item["inner"].get("variant").is_some() {
        lines.push(format!(
            "fn {name}{generics}(it: &{ty}) {{ matches!(it, {path} {{ .. }}); }}"
        ));
    }
    Ok(lines)
}

fn impls<'a>(library: &'a Library, ty: &'a Value) -> impl Iterator<Item = &'a Value> {
    list(&ty["impls"]).map(|id| &library.item(id)["inner"]["impl"])
}

/// Every trait that the type has, auto traits included. Blanket implementations follow from those.
fn traits(syntax: &Syntax<'_>, it: &Value, ty: &str, parameters: &[String]) -> Result<Vec<String>> {
    let mut bounds = BTreeMap::<_, Vec<String>>::new();
    for block in impls(syntax.library, it) {
        let name = text(&block["trait"]["path"]);
        let is_own = block["blanket_impl"].is_null() && block["is_negative"] == false;
        if name.is_empty() || !is_own || LEFT_OUT.contains(&name) {
            continue;
        }
        let mut associated = Vec::new();
        for item in list(&block["items"]).map(|id| syntax.library.item(id)) {
            if let Some(it) = item["inner"].get("assoc_type") {
                let ty = syntax.of_type(&it["type"])?;
                associated.push(format!("{} = {ty}", text(&item["name"])));
            }
        }
        let (mut own, clauses) = syntax.generics(&[&block["generics"]])?;
        let mut implementor = syntax.of_type(&block["for"])?;
        if implementor.contains("'_") {
            (implementor, own) = (ty.to_owned(), [parameters, &own].concat());
        }
        let mut bound = syntax.eliding("'any").path(&block["trait"], associated)?;
        if bound.contains("'any") {
            bound.insert_str(0, "for<'any> ");
        }
        bounds
            .entry((own, implementor, clauses))
            .or_default()
            .push(bound);
    }
    let line =
        |(index, ((own, ty, clauses), mut bounds)): (usize, ((Vec<_>, _, _), Vec<String>))| {
            bounds.sort();
            let (generics, bounds) = (angled(&own), bounds.join(" + "));
            format!("fn traits_{index}{generics}(it: {ty}) -> impl {bounds}{clauses} {{ it }}")
        };
    Ok(bounds.into_iter().enumerate().map(line).collect())
}

fn methods(syntax: &Syntax<'_>, it: &Value, path: &str) -> Result<Vec<String>> {
    let mut lines = BTreeMap::new();
    for block in impls(syntax.library, it).filter(|it| it["trait"].is_null()) {
        // `Self` stays the type with its own generics if the block leaves its lifetimes out.
        let ty = syntax.of_type(&block["for"])?;
        let (syntax, generics) = if ty.contains("'_") {
            (syntax, &it["generics"])
        } else {
            (&syntax.replacing("Self", &ty), &block["generics"])
        };
        for item in list(&block["items"]).map(|id| syntax.library.item(id)) {
            let path = format!("{path}::{}", text(&item["name"]));
            let line = match variant(&item["inner"]).0 {
                "function" => call(syntax, item, &path, generics)?,
                _ => constant(syntax, item, &path)?,
            };
            let features = syntax.library.features_of(item);
            lines.insert(path, conditions(syntax.library, &features) + &line);
        }
    }
    Ok(lines.into_values().collect())
}
