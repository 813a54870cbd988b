//! The reader's answers beside git's own. In an ordinary repository it has to have one, and elsewhere to decline.

use std::fmt::Write as _;
use std::io::Write;
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use proptest::collection::vec;
use proptest::prelude::*;
use tempfile::TempDir;

use super::*;
use crate::{CommitId, git, os};

/// Names that sort differently as files and as folders, and that can take each other's place.
const PATHS: [&str; 9] = ["a", "a.b", "a/b", "a/b/c", "a/b0", "a0", "b c", "é/f", "z"];
const MODES: [&str; 4] = ["100644", "100755", "120000", "160000"];

struct Repository {
    _dir: TempDir,
    git: Git,
}

/// Parents as distances back, the date, and edits as a path and either a mode or a deletion.
type Plan = (Vec<usize>, u64, Vec<(usize, Option<usize>)>);

impl Repository {
    fn new(options: &str) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let git = Git::at(dir.path(), &dir.path().join(".git"));
        let repository = Self { _dir: dir, git };
        repository.run(&format!("init -q -b main {options}"));
        repository
    }

    /// With commits `c0`, `c1` and so on, of which the last is `main`.
    fn with(options: &str, plans: &[Plan]) -> (Self, Vec<CommitId>) {
        let (repository, mut script) = (Self::new(options), String::new());
        for (n, (parents, date, edits)) in plans.iter().enumerate() {
            let (mark, date) = (n + 1, 1_000_000_000 + date);
            let who = format!("committer A <a@example.com> {date} +0000");
            writeln!(
                script,
                "commit refs/heads/c{n}\nmark :{mark}\n{who}\ndata <<.\n{n}\n."
            )
            .unwrap();
            let parents = parents.iter().filter_map(|back| n.checked_sub(*back));
            for (at, parent) in parents.enumerate() {
                let word = if at == 0 { "from" } else { "merge" };
                writeln!(script, "{word} :{}", parent + 1).unwrap();
            }
            for (path, mode) in edits {
                let (path, long) = (
                    PATHS[*path],
                    "a line that lets git make a delta\n".repeat(9),
                );
                match mode.map(|it| MODES[it]) {
                    None => writeln!(script, "D {path}"),
                    Some("160000") => writeln!(script, "M 160000 {mark:040} {path}"),
                    Some(mode) => {
                        writeln!(script, "M {mode} inline {path}\ndata <<.\n{long}{n}\n.")
                    }
                }
                .unwrap();
            }
        }
        writeln!(script, "reset refs/heads/main\nfrom :{}", plans.len()).unwrap();
        // So few objects are left loose.
        let import = repository.try_run(
            "-c fastimport.unpackLimit=9999 fast-import --quiet",
            &script,
        );
        import.unwrap();
        let names = String::from_iter((0..plans.len()).map(|n| format!(" c{n}")));
        let ids = repository.run(&format!("rev-parse{names}"));
        (
            repository,
            ids.lines().map(|it| it.parse().unwrap()).collect(),
        )
    }

    fn line(options: &str, length: u64) -> (Self, Vec<CommitId>) {
        let plan = |n| (vec![1], n, vec![(0, Some(0))]);
        Self::with(options, &Vec::from_iter((0..length).map(plan)))
    }

    fn try_run(&self, args: &str, input: &str) -> Option<String> {
        let mut command = Command::new("git");
        (command.env_clear().current_dir(&self.git.root))
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .args("-c user.name=A -c user.email=a@example.com -c core.quotePath=false".split(' '))
            .args(args.split_whitespace());
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input.as_bytes()).unwrap();
        std::io::Seek::rewind(&mut file).unwrap();
        let output = command
            .stdin(file)
            .stderr(Stdio::inherit())
            .output()
            .unwrap();
        output.status.success().then(|| git::text(&output.stdout))
    }

    #[track_caller]
    fn run(&self, args: &str) -> String {
        self.try_run(args, "").expect(args)
    }

    fn write(&self, name: &str, text: &str) {
        disk::replace(&self.git.root.join(name), text.as_bytes()).unwrap();
    }

    #[track_caller]
    fn reader(&self) -> Reader<'_> {
        self.git.reader().unwrap()
    }

    fn index(&self) -> Option<IndexFile> {
        self.reader().index(&self.git.git_dir.join("index"))
    }

    fn assert_agreement(&self, ours: &CommitId, theirs: &CommitId) {
        let is_ancestor = self.try_run(&format!("merge-base --is-ancestor {theirs} {ours}"), "");
        assert_eq!(
            self.reader().contains(ours, theirs),
            Some(is_ancestor.is_some())
        );
        let has_grown = self
            .reader()
            .has_only_grown(ours, theirs, &[theirs], "absent");
        assert_eq!(has_grown, is_ancestor.is_some());

        let bases = self.try_run(&format!("merge-base --all {ours} {theirs}"), "");
        match self.reader().merge_base(ours, theirs.as_str()) {
            Some(base) => assert_eq!(base.map(|it| it.to_string()), bases),
            None => assert!(bases.is_some()),
        }

        let merged = self.try_run(&format!("merge-tree --write-tree {ours} {theirs}"), "");
        let tree = self.git.merge_tree(ours, theirs).ok();
        assert_eq!(tree.map(|it| it.to_string()), merged);

        let tree = self.reader().tree_of(theirs).unwrap();
        assert_eq!(
            tree.as_str(),
            self.run(&format!("rev-parse {theirs}^{{tree}}"))
        );
        let differences = self.reader().differences(ours.as_str(), tree.as_str());
        let lines = differences.unwrap().into_iter().map(|it| {
            let sides = [it.before, it.after];
            let [old, new] = sides.map(|it| it.map_or(0, |it| it.mode));
            let [from, to] = sides.map(|it| it.map_or(HASH.null(), |it| it.id));
            format!(":{old:06o} {new:06o} {from} {to} {}", it.path.display())
        });
        let raw = self.run(&format!("diff-tree -r --raw {ours} {tree}"));
        let without_letter = |line: &str| format!("{}{}", &line[..97], &line[99..]);
        assert_eq!(
            Vec::from_iter(lines),
            Vec::from_iter(raw.lines().map(without_letter))
        );

        let files = self.reader().files(tree.as_str()).unwrap();
        let line = |(path, it): &(PathBuf, TreeEntry)| {
            format!("{:o} {} 0\t{}", it.mode, it.id, path.display())
        };
        self.run(&format!("read-tree {tree}"));
        assert_eq!(
            Vec::from_iter(files.iter().map(line)).join("\n"),
            self.run("ls-files --stage")
        );
        let index = self.index().unwrap();
        assert_eq!(Vec::from_iter(index.files()), files);
        assert_eq!(self.reader().index_holds(&index, tree.as_str()), Some(true));
        let staged = self.run(&format!("diff-index --cached --name-only {ours}"));
        assert_eq!(
            self.reader().staged_against(&index, ours.as_str()),
            Some(staged.lines().map(PathBuf::from).collect())
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, max_shrink_iters: 50, ..ProptestConfig::default() })]

    /// The dates are in no order, as after work on machines with wrong clocks.
    #[test]
    fn any_history_reads_as_git_reads_it_loose_or_packed(
        plans in vec((vec(1..5_usize, 0..4), 0..5_u64, vec((0..PATHS.len(), proptest::option::of(0..MODES.len())), 0..5)), 12),
        pairs in vec((0..12_usize, 0..12_usize), 6),
    ) {
        let (repository, commits) = Repository::with("", &plans);
        for (n, (ours, theirs)) in pairs.into_iter().enumerate() {
            if n == 3 {
                repository.run("read-tree --empty");
                repository.run("repack -adq");
            }
            repository.assert_agreement(&commits[ours], &commits[theirs]);
        }
    }
}

#[test]
fn a_long_history_is_walked_only_as_far_as_the_commits_are_apart() {
    let (repository, commits) = Repository::line("", 400);
    let [root, older, tip] = [0, 395, 399].map(|n| &commits[n]);
    assert_eq!(repository.reader().contains(tip, older), Some(true));
    assert_eq!(repository.reader().contains(older, tip), Some(false));
    assert_eq!(
        repository.reader().merge_base(tip, older.as_str()),
        Some(Some(older.clone()))
    );
    assert!(
        repository
            .reader()
            .has_only_grown(tip, older, &[older], "395")
    );
    assert!(
        !repository
            .reader()
            .has_only_grown(tip, older, &[older], "396")
    );
    assert_eq!(repository.reader().contains(tip, root), None);
    assert!(repository.git.contains(tip, root).unwrap());
}

#[test]
fn several_merge_bases_are_left_to_git() {
    let parents = [vec![], vec![1], vec![2], vec![1, 2], vec![2, 3]];
    let (repository, commits) = Repository::with("", &parents.map(|it| (it, 0, Vec::new())));
    assert_eq!(repository.run("merge-base --all c3 c4").lines().count(), 2);
    assert_eq!(
        repository
            .reader()
            .merge_base(&commits[3], commits[4].as_str()),
        None
    );
}

#[test]
fn git_answers_where_history_is_not_what_the_objects_say() {
    let changes: [fn(&Repository, &CommitId); 4] = [
        |it, middle| it.write(".git/shallow", &format!("{middle}\n")),
        |it, middle| it.write(".git/info/grafts", &format!("{middle}\n")),
        |it, _| drop(it.run("replace --graft c1")),
        |it, _| drop([it.run("replace --graft c1"), it.run("pack-refs --all")]),
    ];
    for change in changes {
        let (repository, commits) = Repository::line("", 3);
        assert!(repository.git.contains(&commits[2], &commits[0]).unwrap());
        change(&repository, &commits[1]);
        assert!(!repository.git.contains(&commits[2], &commits[0]).unwrap());
    }
}

fn assert_git_answers(repository: &Repository, commits: &[CommitId]) {
    let git = &repository.git;
    assert!(git.contains(&commits[1], &commits[0]).unwrap());
    assert_eq!(git.tip("c1").unwrap().as_ref(), Some(&commits[1]));
    let tree = git.tree_of(&commits[1]).unwrap();
    assert_eq!(
        git.changed(&commits[0], &tree).unwrap(),
        [PathBuf::from("a")]
    );
}

#[test]
fn git_answers_with_another_hash() {
    let (repository, commits) = Repository::line("--object-format=sha256", 2);
    repository.run("pack-refs --all");
    assert!(repository.git.reader().is_none());
    assert_git_answers(&repository, &commits);
}

#[test]
#[ignore = "needs git 2.47; run cargo xtask test"]
fn git_answers_with_a_reftable() {
    let (repository, commits) = Repository::line("--ref-format=reftable", 2);
    assert!(repository.git.reader().is_none());
    assert_git_answers(&repository, &commits);
}

#[test]
fn git_answers_for_objects_that_lie_elsewhere() {
    let ((lender, commits), borrower) = (Repository::line("", 2), Repository::new(""));
    let objects = lender.git.git_dir.join("objects");
    borrower.write(
        ".git/objects/info/alternates",
        &format!("{}\n", objects.display()),
    );
    borrower.run(&format!("branch c1 {}", commits[1]));
    borrower.run("pack-refs --all");
    assert_eq!(borrower.reader().contains(&commits[1], &commits[0]), None);
    assert_git_answers(&borrower, &commits);
}

#[test]
fn a_damaged_object_is_gits_to_report() {
    let (repository, commits) = Repository::line("", 2);
    let (folder, name) = commits[1].as_str().split_at(2);
    repository.write(&format!(".git/objects/{folder}/{name}"), "damaged");
    assert_eq!(repository.reader().tree_of(&commits[1]), None);
    assert!(repository.git.tree_of(&commits[1]).is_err());
}

#[test]
fn refs_read_as_git_lists_them() {
    let (repository, commits) = Repository::line("", 3);
    for step in [
        "tag -a -m note v1 c0",
        "update-ref refs/remotes/origin/main c1",
        "symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/main",
        "update-ref refs/st/results/a c1",
        "pack-refs --all",
        "branch -f c0 c2",
        "branch -D c1",
        "branch c1/below c0",
    ] {
        repository.run(step);
        let refs = repository.reader().refs(&["refs/st/"]).unwrap();
        let lines = refs.iter().map(|(name, target)| match target {
            Target::Object(it) | Target::Ref(it) => format!("{name}={it}"),
        });
        let format = "%(refname)=%(if)%(symref)%(then)%(symref)%(else)%(objectname)%(end)";
        let all = format!("for-each-ref --format={format} refs/heads refs/remotes refs/tags");
        assert_eq!(Vec::from_iter(lines).join("\n"), repository.run(&all));
        for name in ["c0", "c1", "c1/below", "c2/below", "none"] {
            let name = format!("refs/heads/{name}");
            let tip = repository.try_run(&format!("rev-parse -q --verify {name}"), "");
            let tip = tip.map(|it| it.parse().unwrap());
            assert_eq!(
                repository.reader().tip(&name),
                Some(tip),
                "{name} after {step}"
            );
        }
        assert_eq!(repository.reader().branch(), Some(Some("main".into())));
        assert_eq!(repository.reader().head(), Some(Some(commits[2].clone())));
    }
    for text in [
        "damaged\n",
        "ref: refs/heads/none\n",
        &format!("{:040}\n", 1),
    ] {
        repository.write(".git/refs/heads/odd", text);
        assert_eq!(repository.reader().refs(&[]), None);
        assert_eq!(repository.reader().tip("refs/heads/odd"), None);
    }
}

#[test]
fn a_reflog_reads_as_git_shows_it() {
    let (repository, _) = Repository::line("", 3);
    for step in [
        "-m a:{b} refs/heads/x c0",
        "refs/heads/x c1",
        "-m c refs/heads/x c2",
    ] {
        repository.run(&format!("update-ref {step}"));
    }
    let shown = repository.git.reflog("refs/heads/x");
    assert_eq!(shown.len(), 3);
    let since = |seconds| repository.reader().reflog_since("refs/heads/x", seconds);
    assert_eq!(since(shown[0].seconds + 1), Some(Vec::new()));
    assert_eq!(since(shown[2].seconds), Some(shown));
}

#[test]
fn an_index_with_anything_special_is_left_to_git() {
    for step in [
        "update-index --assume-unchanged a",
        "update-index --skip-worktree a",
        "update-index --split-index",
        "update-index --index-version 4",
        "add --intent-to-add new",
        "read-tree -m c0 c1 c2",
    ] {
        let (repository, _) = Repository::line("", 3);
        repository.run("checkout -qf c1");
        repository.write("new", "");
        assert!(repository.index().is_some());
        repository.run(step);
        assert!(repository.index().is_none(), "{step}");
    }
}

#[test]
fn a_tree_counts_as_stored_only_once_git_has_written_it() {
    let (repository, _) = Repository::line("", 1);
    repository.write("src/new", "new\n");
    repository.run("add src");
    let stored = || {
        repository
            .reader()
            .stored_tree(&repository.index().unwrap())
    };
    assert_eq!(stored(), None);
    let tree = repository.run("write-tree");
    assert_eq!(stored(), Some(tree.parse().unwrap()));
}

#[test]
fn a_file_is_untouched_only_while_git_would_not_look_into_it() {
    fn set_time(file: &Path, seconds: u64) {
        let time = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
        fs::File::open(file).unwrap().set_modified(time).unwrap();
    }
    let changes: [fn(&Path); 5] = [
        |root| fs::write(root.join("src/a"), "two").unwrap(),
        |root| fs::remove_file(root.join("src/a")).unwrap(),
        |root| os::set_mode(&root.join("src/a"), 0o755).unwrap(),
        |root| set_time(&root.join(".git/index"), 1_000),
        |root| {
            fs::rename(root.join("src"), root.join("moved")).unwrap();
            os::symlink("moved".as_ref(), &root.join("src")).unwrap();
        },
    ];
    for change in changes {
        let repository = Repository::new("");
        let root = &repository.git.root;
        repository.write("src/a", "one");
        set_time(&root.join("src/a"), 1_000);
        repository.run("add src");
        assert!(repository.index().unwrap().are_untouched(root, |_| true));
        change(root);
        assert!(!repository.index().unwrap().are_untouched(root, |_| true));
        assert!(repository.index().unwrap().are_untouched(root, |_| false));
    }
}

#[test]
fn whatever_git_takes_for_a_conflict_marker_is_left_to_git() {
    let repository = Repository::new("");
    let empty = repository.run("write-tree");
    for (text, is_sure) in [
        ("<a>\n a < b\n=>\n", true),
        ("a\n<<<<<<< ours\n", false),
        ("=======\r\n", false),
        (">>> theirs, with a short marker", false),
    ] {
        repository.write("a", text);
        repository.run("add a");
        let tree = repository.run("write-tree");
        assert_eq!(
            repository.reader().adds_no_markers(&empty, &tree),
            is_sure,
            "{text}"
        );
    }
}
