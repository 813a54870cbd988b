//! Every address within the page. Each carries the token.

use std::fmt::Display;

use st_tasks::{Id, Name};

#[derive(Debug)]
pub(crate) struct Links {
    token: String,
}

impl Links {
    pub(crate) fn new(token: String) -> Self {
        Self { token }
    }

    pub(crate) fn token(&self) -> &str {
        &self.token
    }

    pub(crate) fn to(&self, path: &str, query: &[(&str, &dyn Display)]) -> String {
        let mut encoded = form_urlencoded::Serializer::new(String::new());
        encoded.append_pair("token", &self.token);
        encoded.extend_pairs(query.iter().map(|(name, value)| (name, value.to_string())));
        format!("{path}?{}", encoded.finish())
    }

    pub(crate) fn runs(&self) -> String {
        self.to("/runs", &[])
    }

    /// Its graph, or its report once it has finished.
    pub(crate) fn run(&self, run: &Name) -> String {
        self.to("/", &[("run", run)])
    }

    pub(crate) fn graph(&self, run: &Name) -> String {
        self.to("/graph", &[("run", run)])
    }

    pub(crate) fn report(&self, run: &Name) -> String {
        self.to("/report", &[("run", run)])
    }

    pub(crate) fn inbox(&self) -> String {
        self.to("/inbox", &[])
    }

    pub(crate) fn task(&self, id: &Id) -> String {
        self.to("/task", &[("id", id)])
    }

    pub(crate) fn changes(&self, id: &Id) -> String {
        self.to("/changes", &[("id", id)])
    }
}
