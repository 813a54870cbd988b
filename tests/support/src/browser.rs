//! A real Chromium, driven by Playwright.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::Scratch;
use crate::scratch::target;

/// One page. Each step waits until it can be done, and panics if it never can. Selectors are Playwright's.
#[derive(Debug)]
pub struct Browser {
    driver: Child,
    answers: BufReader<ChildStdout>,
}

impl Browser {
    /// Starts the `chromium` on the scratch `PATH`.
    pub fn start(scratch: &Scratch) -> Self {
        let mut folders = std::env::split_paths(&scratch.env()[std::ffi::OsStr::new("PATH")])
            .map(|it| it.join("chromium"));
        let chromium = folders
            .find(|path| path.exists())
            .expect("chromium is not installed; run cargo xtask test");
        let mut driver = scratch
            .command("node")
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/src/browser.cjs"))
            .env(
                "NODE_PATH",
                target().join("test-tools/browser/node_modules"),
            )
            .env("CHROMIUM", chromium)
            .envs(std::env::var_os("BROWSER_PATIENCE").map(|it| ("BROWSER_PATIENCE", it)))
            // Chromium makes a socket there, whose path has to be short.
            .env_remove("TMPDIR")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("run node");
        let answers = BufReader::new(driver.stdout.take().expect("it is piped"));
        Self { driver, answers }
    }

    #[track_caller]
    fn step(&mut self, step: Value) -> Value {
        let (input, mut line) = (
            self.driver.stdin.as_mut().expect("it is piped"),
            String::new(),
        );
        writeln!(input, "{step}").expect("reach the browser");
        self.answers.read_line(&mut line).expect("hear the browser");
        let mut answer: Value = serde_json::from_str(&line).expect("the browser ended");
        assert!(
            answer["error"].is_null(),
            "{step}: {}",
            answer["error"].as_str().unwrap_or_default()
        );
        answer["ok"].take()
    }

    /// Goes to an address.
    #[track_caller]
    pub fn open(&mut self, url: &str) {
        self.step(json!(["open", url]));
    }

    /// Clicks the one element that matches.
    #[track_caller]
    pub fn click(&mut self, selector: &str) {
        self.step(json!(["click", selector]));
    }

    /// Loads the page again.
    #[track_caller]
    pub fn reload(&mut self) {
        self.step(json!(["reload"]));
    }

    /// Rests the pointer on an element.
    #[track_caller]
    pub fn hover(&mut self, selector: &str) {
        self.step(json!(["hover", selector]));
    }

    /// Clicks whatever the pointer rests on. A `count` of 2 is the second click of a double one.
    #[track_caller]
    pub fn click_here(&mut self, count: u32) {
        self.step(json!(["clickHere", count]));
    }

    /// Clicks an element at its left edge, where a line has its number.
    #[track_caller]
    pub fn click_left_edge(&mut self, selector: &str) {
        self.step(json!(["clickLeftEdge", selector]));
    }

    /// Types wherever the focus is.
    #[track_caller]
    pub fn type_text(&mut self, text: &str) {
        self.step(json!(["type", text]));
    }

    /// Presses Tab until an element that matches has the focus.
    #[track_caller]
    pub fn tab_to(&mut self, selector: &str) {
        self.step(json!(["tabTo", selector]));
    }

    /// The text of each element that matches, once there is one.
    #[track_caller]
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        serde_json::from_value(self.step(json!(["texts", selector]))).expect("strings")
    }

    /// The value of an expression in the page.
    #[track_caller]
    pub fn evaluate(&mut self, expression: &str) -> Value {
        self.step(json!(["evaluate", expression]))
    }

    /// Whether the middle of the first element that matches can be seen without scrolling.
    #[track_caller]
    pub fn is_on_screen(&mut self, selector: &str) -> bool {
        self.step(json!(["isOnScreen", selector])) == true
    }

    /// What axe-core finds serious or critical.
    #[track_caller]
    pub fn accessibility_faults(&mut self) -> Vec<String> {
        serde_json::from_value(self.step(json!(["axe"]))).expect("strings")
    }

    /// Types into the one field that matches.
    #[track_caller]
    pub fn fill(&mut self, selector: &str, text: &str) {
        self.step(json!(["fill", selector, text]));
    }

    /// Presses a key, such as `Control+Enter`.
    #[track_caller]
    pub fn press(&mut self, key: &str) {
        self.step(json!(["press", key]));
    }

    /// Waits until an element that matches shows `text`.
    #[track_caller]
    pub fn sees(&mut self, selector: &str, text: &str) {
        self.step(json!(["sees", selector, text]));
    }

    /// Waits until no element matches.
    #[track_caller]
    pub fn lacks(&mut self, selector: &str) {
        self.step(json!(["lacks", selector]));
    }

    /// What a field holds.
    #[track_caller]
    pub fn value(&mut self, selector: &str) -> Value {
        self.step(json!(["value", selector]))
    }

    /// The top left corner of an element.
    #[track_caller]
    pub fn corner(&mut self, selector: &str) -> (f64, f64) {
        serde_json::from_value(self.step(json!(["corner", selector]))).expect("two numbers")
    }

    /// Sets the window's size, and `light` or `dark`.
    #[track_caller]
    pub fn look(&mut self, width: u32, height: u32, scheme: &str) {
        self.step(json!(["look", width, height, scheme]));
    }

    /// Whether the page is wider than the window.
    #[track_caller]
    pub fn overflows(&mut self) -> bool {
        self.step(json!(["overflows"])) == true
    }

    /// Saves what the window shows.
    #[track_caller]
    pub fn screenshot(&mut self, path: &Path) {
        self.step(json!(["screenshot", path]));
    }

    /// Asserts that no script failed, no policy was broken, no dialog opened and nothing came from elsewhere.
    #[track_caller]
    pub fn assert_no_problems(&mut self) {
        assert_eq!(self.step(json!(["problems"])), json!([]));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Waiting closes its input, at which it closes the browser.
        let _ = self.driver.wait();
    }
}
