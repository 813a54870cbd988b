//! `exec` nodes in a step. They become the script of an `sh` worker, which records each exit code as a fact.

use st_gates::kdl::Node;

use super::values::{read_machine, read_name, template};
use crate::model::Name;

#[derive(Default)]
pub(super) struct Commands {
    pub names: Vec<Name>,
    /// A template.
    pub script: String,
    pub machine: Option<String>,
}

pub(super) fn read_commands(step: Node<'_>) -> Option<Commands> {
    let (nodes, mut all) = (step.children(&["exec"]), Commands::default());
    for (at, &node) in nodes.iter().enumerate() {
        let machine = node
            .child("host")
            .and_then(read_machine)
            .filter(|it| it != "local");
        if at > 0 && machine != all.machine {
            node.problem(
                "the commands of a step run on one machine",
                "move it to a step of its own",
            );
        }
        all.machine = machine;
        if let Some(policy) = node
            .child("restart")
            .and_then(|it| it.argument("\"never\""))
            .filter(|it| it.value() != "never")
        {
            policy.problem(
                "a command runs once in each attempt",
                "write \"never\", and `retry` on the step",
            );
        }
        if node.is_leaf() {
            node.reject(
                "this `exec` has no command",
                "write exec \"NAME\" { command \"…\" }, or move it into a `gate`",
            );
        } else if let Some((body, name)) = read_body(node).zip(read_name(node, "")) {
            // A gate on the exit code decides in its place, since it may expect a failure.
            let is_judged = step
                .find(&["gate"])
                .iter()
                .any(|it| it.text().contains(&format!("/{name}\"")));
            let set = format!("st fact set \"exec/${{ST_MISSION_RUN}}/{name}\"");
            all.script += &format!(
                "# {name}\n{set} status=running exit_code:=null >/dev/null 2>&1\n(\n{body}\n)\nST_STATUS=$?\n\
                 {set} status=exited exit_code:=$ST_STATUS >/dev/null 2>&1 || exit\n"
            );
            if !is_judged {
                all.script += "[ $ST_STATUS = 0 ] || exit $ST_STATUS\n";
            }
            all.names.push(name);
        }
    }
    (!nodes.is_empty()).then_some(all)
}

fn read_body(node: Node<'_>) -> Option<String> {
    let mut lines = Vec::new();
    if let Some(folder) = node
        .child("workspace")
        .and_then(|it| template(it.argument("a folder")?))
    {
        lines.push(format!("cd -- {} || exit", in_quotes(&folder)));
    }
    for variable in node.child("env").into_iter().flat_map(Node::all_children) {
        let name = variable.name();
        if st_gates::Variables::env_name(name) != name {
            variable.problem(
                "this cannot be the name of a variable",
                "use letters, digits and `_`",
            );
        }
        let value = variable
            .argument("a value in quotes")
            .and_then(|it| it.template());
        lines.extend(value.map(|it| format!("export {name}={}", in_quotes(&it.to_string()))));
    }
    let command = node
        .required_child("command", "\"make\"")?
        .argument("a command in quotes")?;
    lines.push(template(command)?);
    Some(lines.join("\n"))
}

/// A template as one word of a script, in which only its variables expand.
fn in_quotes(template: &str) -> String {
    let mut word = String::from('"');
    for (at, c) in template.char_indices() {
        let opens_variable = template[at..].starts_with("${");
        word.extend((matches!(c, '\\' | '"' | '`' | '$') && !opens_variable).then_some('\\'));
        word.push(c);
    }
    word + "\""
}

#[cfg(test)]
mod tests {
    use st_gates::{Template, Variables};

    #[test]
    fn only_variables_expand_in_a_quoted_word() {
        let word: Template = super::in_quotes("$(a) `b` \"\\ $${c} ${d}")
            .parse()
            .unwrap();
        assert_eq!(
            word.script(&Variables::new().with("d", "")).unwrap(),
            r#""\$(a) \`b\` \"\\ \${c} ${d}""#
        );
    }
}
