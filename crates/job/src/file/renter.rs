//! The renter's own machine, whose files and variables a job file can name.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::node::{Fault, Node, no_advice};

/// Where the files are that a job file names.
#[derive(Clone, Copy)]
pub enum Files<'a> {
    /// The job file's own folder.
    Beside(&'a Path),
    /// The job came from another machine, and may name nothing on this one.
    Sent {
        /// The text of each secret's file, by its path as it was typed.
        secrets: &'a BTreeMap<String, String>,
        /// It holds input number N as the only entry of its folder N. With none, the inputs are not looked at.
        inputs: Option<&'a Path>,
    },
}

pub struct Renter<'a> {
    pub files: Files<'a>,
    variables: &'a dyn Fn(&str) -> Option<String>,
    secret_sources: RefCell<Vec<String>>,
    pub secret_files: RefCell<BTreeMap<String, String>>,
}

impl<'a> Renter<'a> {
    pub fn new(files: Files<'a>, variables: &'a dyn Fn(&str) -> Option<String>) -> Self {
        Self { files, variables, secret_sources: RefCell::default(), secret_files: RefCell::default() }
    }

    pub fn secret_sources(&self) -> Vec<String> {
        self.secret_sources.borrow().clone()
    }

    /// An empty variable counts as unset.
    pub fn variable(&self, name: &str) -> Option<String> {
        (self.variables)(name).filter(|value| !value.is_empty())
    }

    pub fn path(&self, folder: &Path, typed: &str) -> PathBuf {
        match typed.strip_prefix("~/").zip(self.variable("HOME")) {
            Some((rest, home)) => Path::new(&home).join(rest),
            None => folder.join(typed),
        }
    }

    /// Reads `{env: NAME}`, `$NAME` or `{file: PATH}`. No fault repeats what may be a secret.
    pub fn secret(&self, node: &Node) -> Result<String, Fault> {
        let misplaced = || {
            node.fault("a job file holds no secrets; say where this one is, with {env: NAME} or {file: PATH}")
        };
        if !node.is_map() {
            let name = node.text().ok().and_then(|text| text.strip_prefix('$')).ok_or_else(misplaced)?;
            let name = name.strip_prefix('{').and_then(|name| name.strip_suffix('}')).unwrap_or(name);
            if !is_identifier(name) {
                return Err(misplaced());
            }
            return self.secret_variable(name).map_err(|cause| node.fault(cause));
        }
        let fields = node.fields(&["env", "file"], no_advice)?;
        let secret = match (fields.read("env", Node::text)?, fields.read("file", Node::text)?) {
            (Some(name), None) => self.secret_variable(name.trim_start_matches('$')),
            (None, Some(path)) => self.secret_file(path),
            _ => return Err(misplaced()),
        };
        secret.map_err(|cause| node.fault(cause))
    }

    pub fn required_variable(&self, name: &str) -> Result<String, String> {
        self.variable(name).ok_or_else(|| match self.files {
            Files::Beside(_) => format!("the variable {name} is not set; export it"),
            Files::Sent { .. } => {
                format!("{name} was not sent with the job, and the account has no such secret")
            }
        })
    }

    /// One that the host will get.
    pub fn secret_variable(&self, name: &str) -> Result<String, String> {
        let value = self.required_variable(name)?;
        self.note(format!("${name}"));
        Ok(value)
    }

    /// Without its last line breaks, as `$(cat FILE)` gives it.
    fn secret_file(&self, typed: &str) -> Result<String, String> {
        let path = match self.files {
            Files::Beside(folder) => self.path(folder, typed),
            Files::Sent { secrets, .. } => {
                return secrets
                    .get(typed)
                    .cloned()
                    .ok_or_else(|| format!("{typed} was not sent with the job"));
            }
        };
        let text =
            ionet_support::read(&path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        let secret = text.trim_end_matches(['\r', '\n']);
        if secret.is_empty() {
            return Err(format!("{} is empty", path.display()));
        }
        self.note(path.display().to_string());
        self.secret_files.borrow_mut().insert(typed.into(), secret.into());
        Ok(secret.into())
    }

    fn note(&self, source: String) {
        let mut sources = self.secret_sources.borrow_mut();
        if !sources.contains(&source) {
            sources.push(source);
        }
    }
}

fn is_identifier(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}
