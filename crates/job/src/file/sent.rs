//! A job file that another machine will read, with what it names on the renter's.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::node::Fault;
use super::renter::{Files, Renter};
use super::{Job, JobFileError, yaml};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SentJob {
    pub text: String,
    pub variables: BTreeMap<String, String>,
    /// The text of each secret's file, by its path as it was typed.
    pub files: BTreeMap<String, String>,
}

impl SentJob {
    /// Reads a job here, and notes what that took. A variable that only `kept_there` has gets a stand-in.
    pub fn gather(path: &Path, kept_there: &[String]) -> Result<(Self, Job), JobFileError> {
        let used = RefCell::new(BTreeMap::new());
        let variables = |name: &str| match std::env::var(name).ok().filter(|value| !value.is_empty()) {
            Some(value) if name == "HOME" => Some(value),
            Some(value) => Some(used.borrow_mut().entry(name.to_owned()).or_insert(value).clone()),
            None => kept_there
                .iter()
                .any(|kept| kept == name)
                .then(|| "kept".into())
                .filter(|_| name != "HF_ENDPOINT"),
        };
        let renter = Renter::new(Files::Beside(path.parent().unwrap_or(path)), &variables);
        let read = || {
            let text = ionet_support::read(path).map_err(Fault::anywhere)?;
            Ok((Job::from_yaml(&yaml::parse(&text)?, &renter)?, text))
        };
        let (job, text) =
            read().map_err(|Fault { line, cause }| JobFileError { path: path.into(), line, cause })?;
        Ok((Self { text, variables: used.take(), files: renter.secret_files.take() }, job))
    }

    /// It reads no variable of this machine, and no file outside `inputs`. That folder holds input number N as the only
    /// entry of its folder N. Without it, the job can be checked and priced, but not run.
    pub fn read(&self, inputs: Option<&Path>) -> Result<Job, JobFileError> {
        let variables = |name: &str| self.variables.get(name).cloned();
        let renter = Renter::new(Files::Sent { secrets: &self.files, inputs }, &variables);
        let read = yaml::parse(&self.text).and_then(|root| Job::from_yaml(&root, &renter));
        // A line means nothing to whoever sent the job as JSON.
        let has_lines = self.text.contains('\n');
        read.map_err(|Fault { line, cause }| JobFileError {
            path: "the job".into(),
            line: line.filter(|_| has_lines),
            cause,
        })
    }
}
