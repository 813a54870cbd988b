//! The user's git config, for knowing when a process can be spared: most hooks and settings are simply not there.
//!
//! Git itself lists the config, so includes and their conditions count as they do for it. The listing is kept for
//! as long as none of the files that it came from, or could come from, has changed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::{env, fs};

use crate::git::{self, Git};
use crate::{disk, os};

/// A process works with one checkout or a few.
const MOST_KEPT: usize = 4;

static KEPT: Mutex<Vec<Arc<Config>>> = Mutex::new(Vec::new());

/// The config of one working tree, as the user's own git commands see it.
pub(crate) struct Config {
    git_dir: PathBuf,
    /// The keys that are set. Git gives sections and names in lower case.
    keys: BTreeSet<String>,
    /// The files that it came from, and those that they include, whether they exist or not.
    sources: BTreeSet<PathBuf>,
    /// What files held before git was asked.
    contents: BTreeMap<PathBuf, Option<Vec<u8>>>,
}

impl Git {
    /// `None` if git has to be asked each question.
    pub(crate) fn config(&self) -> Option<Arc<Config>> {
        self.reader()?;
        let kept = || KEPT.lock().unwrap_or_else(PoisonError::into_inner);
        let last = kept().iter().find(|it| it.git_dir == self.git_dir).cloned();
        let mut files = self.usual_config_files()?;
        files.extend(last.iter().flat_map(|it| it.sources.clone()));
        let read = |file: PathBuf| {
            let content = fs::read(&file).ok();
            (file, content)
        };
        let contents = BTreeMap::from_iter(files.into_iter().map(read));
        // A source that was found only by asking has no content yet, so git is then asked once more.
        if let Some(last) = last.filter(|it| it.contents == contents) {
            return Some(last);
        }
        let config = Arc::new(self.list_config(contents)?);
        let mut kept = kept();
        kept.retain(|it| it.git_dir != self.git_dir);
        kept.insert(0, config.clone());
        kept.truncate(MOST_KEPT);
        Some(config)
    }

    fn usual_config_files(&self) -> Option<Vec<PathBuf>> {
        let named = [
            "GIT_CONFIG_SYSTEM",
            "GIT_CONFIG_GLOBAL",
            crate::private::USERS_GLOBAL,
        ];
        let named = named.into_iter().filter_map(env::var_os);
        let usual = [
            Some(self.common_dir()?.join("config")),
            Some(self.git_dir.join("config.worktree")),
            Some("/etc/gitconfig".into()),
            installation().map(|it| it.join("etc/gitconfig")),
            env::home_dir().map(|it| it.join(".gitconfig")),
            users_file("config"),
        ];
        let all = named.map(|file| self.root.join(file));
        Some(all.chain(usual.into_iter().flatten()).collect())
    }

    fn list_config(&self, contents: BTreeMap<PathBuf, Option<Vec<u8>>>) -> Option<Config> {
        let call = self.call_as_user("config");
        let listing = call.args(["--list", "-z", "--show-origin"]).bytes().ok()?;
        let (mut keys, mut sources) = (BTreeSet::new(), BTreeSet::new());
        for [origin, setting] in Vec::from_iter(git::fields(&listing)).as_chunks().0 {
            let file = origin.strip_prefix(b"file:");
            let file = file.map(|it| self.root.join(os::path_from(it)));
            let setting = String::from_utf8_lossy(setting);
            let (key, value) = setting.split_once('\n').unwrap_or((&setting, ""));
            if key == "include.path" || (key.starts_with("includeif.") && key.ends_with(".path")) {
                sources.insert(included_file(file.as_deref(), value)?);
            }
            if key.starts_with("includeif.onbranch:") {
                sources.insert(self.git_dir.join("HEAD"));
            }
            sources.extend(file);
            keys.insert(key.into());
        }
        Some(Config {
            git_dir: self.git_dir.clone(),
            keys,
            sources,
            contents,
        })
    }

    /// Whether `key`, given in lower case, is sure not to be set.
    pub(crate) fn lacks_setting(&self, key: &str) -> bool {
        (self.config()).is_some_and(|config| !config.keys.contains(key))
    }

    /// Whether the user is sure to have no such hook.
    pub(crate) fn lacks_hook(&self, name: &str) -> bool {
        let lacks_file = |dir: PathBuf| !disk::present(&dir.join("hooks").join(name));
        // Windows also looks for a name with `.exe`.
        cfg!(unix)
            && self.common_dir().is_some_and(lacks_file)
            && self.config().is_some_and(|it| !it.names_hooks())
    }
}

impl Config {
    fn has_key_starting(&self, start: &str) -> bool {
        self.keys.iter().any(|key| key.starts_with(start))
    }

    /// Whether hooks may come from elsewhere than the `hooks` folder.
    fn names_hooks(&self) -> bool {
        self.keys.contains("core.hookspath") || self.has_key_starting("hook.")
    }

    /// Whether attributes may come from other files than the usual ones.
    pub(crate) fn names_attributes(&self) -> bool {
        self.keys.contains("core.attributesfile") || self.has_key_starting("attr.")
    }

    /// Whether a new worktree of the repository has just these settings.
    pub(crate) fn holds_in_every_worktree(&self) -> bool {
        !self.has_key_starting("includeif.") && !self.keys.contains("extensions.worktreeconfig")
    }

    /// The files of attributes that count in every repository. The system's lies beside its config.
    pub(crate) fn attribute_files(&self) -> impl Iterator<Item = PathBuf> {
        let configs = self.contents.keys().chain(&self.sources);
        let systems = configs.filter(|file| file.ends_with("gitconfig"));
        (systems.map(|file| file.with_file_name("gitattributes"))).chain(users_file("attributes"))
    }
}

/// The folder in which git is installed, such as `/usr/local`. Outside `/usr`, it also holds the system's config.
fn installation() -> Option<PathBuf> {
    let folder = env::split_paths(&env::var_os("PATH")?).find(|it| it.join("git").is_file())?;
    Some(folder.parent()?.into())
}

/// A file in the user's own folder of git settings.
pub(crate) fn users_file(name: &str) -> Option<PathBuf> {
    let named = env::var_os("XDG_CONFIG_HOME").filter(|it| !it.is_empty());
    let folder = named.map_or_else(
        || Some(env::home_dir()?.join(".config")),
        |it| Some(it.into()),
    );
    Some(folder?.join("git").join(name))
}

/// `None` for a path that is no text, or lies in another user's home or in git's own installation.
fn included_file(from: Option<&Path>, path: &str) -> Option<PathBuf> {
    match path.strip_prefix("~/") {
        _ if path.contains(char::REPLACEMENT_CHARACTER) => None,
        Some(rest) => Some(env::home_dir()?.join(rest)),
        None if path.starts_with(['~', '%']) => None,
        None if Path::new(path).is_absolute() => Some(path.into()),
        None => Some(from?.parent()?.join(path)),
    }
}
