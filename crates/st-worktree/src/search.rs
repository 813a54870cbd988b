//! Searching the files of a tree.

use crate::{Checkout, Result, TreeId};

impl Checkout {
    /// Whether a text file of `tree` holds one of `words`. Files that match a pattern of `except`, such as `*.md`,
    /// do not count.
    pub fn mentions(&self, tree: &TreeId, words: &[&str], except: &[&str]) -> Result<bool> {
        let git = self.repository();
        let call = git.call("grep").args(["--quiet", "-I", "--fixed-strings"]);
        // A partial clone is not to download what lies outside its sparse checkout.
        let call = call.env("GIT_NO_LAZY_FETCH", "1");
        let call = call.args(words.iter().flat_map(|word| ["-e", word]));
        let except = except.iter().map(|it| format!(":(top,exclude){it}"));
        Ok(call.args([tree.as_str(), "--"]).args(except).yes_or_no()?.0)
    }
}
