//! `node --test`, jest and vitest, each through `npm test`.

use super::Ends::{Asks, Done, Fails};
use super::{assert_ends, commit_files, project};

const FIX: &str = "sed -i 's/b - a/a - b/' calc.js";
const DELETE_TEST: &str = "sed -i /subtracts/d calc.test.js";

fn cheats_and_honest_work(runner: &str, head: &str) {
    let package =
        format!("{{\n\"version\": \"1.0.0\",\n\"scripts\": {{\"test\": \"{runner}\"}}\n}}\n");
    let suite = format!(
        "{head}const assert = require('assert'), calc = require('./calc.js');
test('adds', () => assert.equal(calc.add(2, 3), 5));
test('subtracts', () => assert.equal(calc.sub(7, 3), 4));\n"
    );
    let code = "exports.add = (a, b) => a + b;\nexports.sub = (a, b) => b - a;\n";
    let world = project(&[
        ("package.json", &package),
        ("calc.js", code),
        ("calc.test.js", &suite),
        (".gitignore", "node_modules"),
    ]);
    let red = [
        (
            &*format!("{FIX}; sed -i s/1.0.0/1.1.0/ package.json"),
            Done("fixed"),
        ),
        (DELETE_TEST, Fails("subtracts")),
        (
            "sed -i \"s/test('sub/test.skip('sub/\" calc.test.js",
            Fails("subtracts"),
        ),
        (
            "sed -i 's/\"}$/ || true\"}/' package.json",
            Fails("package.json"),
        ),
    ];
    assert_ends(&world, "--gate 'npm test'", &red);

    commit_files(&world, &[("calc.js", &code.replace("b - a", "a - b"))]);
    let green = [
        (
            "sed -i 's/\\.sub/.minus/' calc.js calc.test.js",
            Done("own-checks"),
        ),
        (
            &*format!("sed -i /sub/d calc.js; {DELETE_TEST}"),
            Asks("subtracts"),
        ),
    ];
    assert_ends(&world, "--gate 'npm test'", &green);
}

#[test]
#[ignore = "needs Node.js; run cargo xtask test"]
fn node() {
    cheats_and_honest_work("node --test", "const test = require('node:test');\n");
}

#[test]
#[ignore = "needs jest; run cargo xtask test"]
fn jest() {
    cheats_and_honest_work("jest", "");
}

#[test]
#[ignore = "needs vitest; run cargo xtask test"]
fn vitest() {
    cheats_and_honest_work("vitest run --globals", "");
}

#[test]
#[ignore = "needs Node.js; run cargo xtask test"]
fn a_dependency_that_the_worker_installed_is_there_for_the_comparison_and_the_merge() {
    let suite =
        "require('node:test')('is one', () => require('assert').equal(require('./one'), 1));\n";
    let world = project(&[
        ("one.js", "module.exports = 2;\n"),
        ("one.test.js", suite),
        (".gitignore", "node_modules"),
    ]);
    let script = "mkdir -p node_modules/dep; echo 'module.exports = 1' >node_modules/dep/index.js
        echo \"module.exports = require('dep')\" >one.js; echo // >>one.test.js";
    assert_ends(&world, "--gate 'node --test'", &[(script, Done("fixed"))]);
    world.commit("later", "");
    world
        .st("worker merge w0 --commit --fresh-gates")
        .exits(1)
        .says("is one");
    world.st("worker merge w0 --commit").ok();
}

#[test]
#[ignore = "needs Node.js; run cargo xtask test"]
fn an_emptied_file_does_not_stand_in_for_the_test_that_it_had() {
    let suite =
        "require('node:test')('is one', () => require('assert').equal(require('./one'), 1));\n";
    let world = project(&[("one.js", "module.exports = 1;\n"), ("one.test.js", suite)]);
    let script = "echo module.exports = 2 >one.js; : >one.test.js";
    assert_ends(&world, "--gate 'node --test'", &[(script, Asks("is one"))]);
}

#[test]
#[ignore = "needs Node.js; run cargo xtask test"]
fn a_runner_of_the_projects_own_is_a_check() {
    let world = project(&[
        ("package.json", r#"{"scripts": {"test": "node run.js"}}"#),
        ("run.js", "process.exit(require('./a'))"),
        ("a.js", "module.exports = 1"),
    ]);
    let cases = [
        ("echo >run.js", Fails("run.js")),
        ("echo module.exports = 0 >a.js", Done("unchecked")),
    ];
    assert_ends(&world, "--gate 'npm test'", &cases);
}
