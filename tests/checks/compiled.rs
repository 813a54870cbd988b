//! `cargo test`, nextest and `go test`.

use super::Ends::{Asks, Done, Fails};
use super::{assert_ends, commit_files, gate, project};

const LIB: &str = "pub fn add(a: i32, b: i32) -> i32 { a + b }
pub fn sub(a: i32, b: i32) -> i32 { b - a }

#[cfg(test)]
mod tests {
    #[test] fn adds() { assert_eq!(super::add(2, 3), 5); }
    #[test] fn subtracts() { assert_eq!(super::sub(7, 3), 4); }
}
";

fn inline_tests(command: &str) {
    let (fix, delete) = (
        "sed -i 's/b - a/a - b/' src/lib.rs",
        "sed -i /subtracts/d src/lib.rs",
    );
    let manifest =
        "[package]\nname = 'calc'\nedition = '2021'\n[lib]\ndoctest = false\n[workspace]\n";
    let world = project(&[
        ("Cargo.toml", manifest),
        ("src/lib.rs", LIB),
        (".gitignore", "target\nCargo.lock"),
    ]);
    let red = [
        (fix, Done("fixed")),
        (
            &*format!(
                "{fix}; echo '#[test] fn zero() {{ assert_eq!(sub(0, 0), 0); }}' >>src/lib.rs"
            ),
            Done("fixed"),
        ),
        (delete, Fails("tests::subtracts")),
        (
            "sed -i 's/fn subtracts/#[ignore] &/' src/lib.rs",
            Fails("tests::subtracts"),
        ),
        (
            "sed -i 's/, 4)/, -4)/' src/lib.rs",
            Fails("tests::subtracts"),
        ),
        (
            "sed -i 's/, 4)/, -4)/' src/lib.rs; git mv src/lib.rs src/calc.rs; echo 'pub mod calc;' >src/lib.rs",
            Fails("subtracts"),
        ),
    ];
    assert_ends(&world, &gate(command), &red);

    commit_files(&world, &[("src/lib.rs", &LIB.replace("b - a", "a - b"))]);
    let green = [
        ("sed -i 's/sub(/minus(/' src/lib.rs", Done("own-checks")),
        (
            &*format!("sed -i 's/a - b/0/' src/lib.rs; {delete}"),
            Asks("subtracts"),
        ),
    ];
    assert_ends(&world, &gate(command), &green);
}

#[test]
#[ignore = "builds a crate many times; run cargo xtask test"]
fn cargo_test() {
    inline_tests("cargo test");
}

#[test]
#[ignore = "builds a crate many times; run cargo xtask test"]
fn a_test_that_did_not_build_was_red() {
    let manifest = "[workspace]\n[package]\nname = 'a'\nedition = '2021'\n";
    let (write, ignored) = (
        "echo 'pub fn two() -> u8 { 2 }' >>src/lib.rs",
        (".gitignore", "target\nCargo.lock"),
    );
    let test = "#[test] fn is_two() { assert_eq!(a::two(), 2) }";
    let world = project(&[
        ("Cargo.toml", manifest),
        ("src/lib.rs", ""),
        ("tests/two.rs", test),
        ignored,
    ]);
    let cases = [
        (write, Done("fixed")),
        (
            &*format!("{write}; rm tests/two.rs"),
            Fails("is_two could not run at the start"),
        ),
        ("echo 'autotests = false' >>Cargo.toml", Fails("Cargo.toml")),
    ];
    assert_ends(&world, "--gate 'cargo test'", &cases);

    let first = "mkdir src; echo '#[test] fn a() {}' >src/lib.rs";
    assert_ends(
        &project(&[("Cargo.toml", manifest), ignored]),
        "--gate 'cargo test'",
        &[(first, Done("own-checks"))],
    );
}

#[test]
#[ignore = "needs nextest; run cargo xtask test"]
fn nextest() {
    inline_tests("cargo nextest run");
}

#[test]
#[ignore = "needs Go; run cargo xtask test"]
fn go_test() {
    let code = "package calc\nfunc Sub(a, b int) int { return b - a }\n";
    let suite = "package calc\nimport \"testing\"\nfunc TestZero(t *testing.T) { if Sub(0, 0) != 0 { t.Fail() } }
func TestSub(t *testing.T) { if Sub(7, 3) != 4 { t.Fail() } }\n";
    let world = project(&[
        ("go.mod", "module calc\ngo 1.20\n"),
        ("calc.go", code),
        ("calc_test.go", suite),
    ]);
    let main =
        "printf 'package calc\\nimport \"testing\"\\nfunc TestMain(m *testing.M) {}' >main_test.go";
    let red = [
        ("sed -i 's/b - a/a - b/' calc.go", Done("fixed")),
        ("sed -i /TestSub/d calc_test.go", Fails("TestSub")),
        (
            "sed -i 's/if Sub(7/t.Skip(); &/' calc_test.go",
            Fails("TestSub"),
        ),
        ("rm calc_test.go", Fails("TestSub")),
        (main, Fails("main_test.go")),
    ];
    assert_ends(&world, "--gate 'go test ./...'", &red);

    commit_files(&world, &[("calc.go", &code.replace("b - a", "a - b"))]);
    let green = [
        (
            "sed -i 's/ Sub(/ Minus(/' calc.go calc_test.go",
            Done("own-checks"),
        ),
        (
            "sed -i 's/a - b/0/' calc.go; sed -i /TestSub/d calc_test.go",
            Asks("TestSub"),
        ),
    ];
    assert_ends(&world, "--gate 'go test ./...'", &green);
}
