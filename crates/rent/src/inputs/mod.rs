//! Which of the renter's files go to a node, and which stay.

mod private;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result};
use ignore::WalkBuilder;
use ionet_job::Input;
use ionet_support::printable;
pub use private::Private;
use serde::Serialize;

use crate::{Error, Options, ProgressStore};

/// It outranks `.gitignore`, so `!data/` in it sends what Git does not track.
const OWN_IGNORE_FILE: &str = ".ionetignore";
const MAX_NAMES_SHOWN: usize = 20;

/// Which of them keep a folder's files back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IgnoreFiles {
    /// Those that Git would read.
    All,
    /// Only those in the folder, for one that came from another machine.
    Inside,
    None,
}

pub struct Rules {
    pub private: Private,
    pub ignore_files: IgnoreFiles,
    /// The folders that fetched outputs go to, with their links resolved.
    pub outputs: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Secret,
    LeadsOut,
    Outputs,
    Environment,
    Ignored,
    Special,
}

impl Reason {
    pub fn heading(self) -> &'static str {
        match self {
            Self::Secret => "may hold secrets",
            Self::LeadsOut => "links that lead out",
            Self::Outputs => "earlier outputs",
            Self::Environment => "virtual environments",
            Self::Ignored => "in an ignore file",
            Self::Special => "sockets, pipes or devices",
        }
    }
}

#[derive(Clone, PartialEq)]
pub enum Kind {
    File { bytes: u64 },
    Folder,
    Link { target: Box<Path> },
}

/// Seconds and nanoseconds since 1970.
pub type Modified = (u64, u32);

/// An input with its links resolved, and its place in the container.
struct Root {
    from: PathBuf,
    to: PathBuf,
}

/// It holds no path of its own, since there may be millions.
#[derive(Clone)]
pub struct Entry {
    root: Arc<Root>,
    pub kind: Kind,
    pub mode: u32,
    pub modified: Modified,
}

impl Entry {
    fn read(root: &Arc<Root>, from: &Path) -> Result<Option<Self>> {
        let about = fs::symlink_metadata(from)?;
        let kind = match about.file_type() {
            kind if kind.is_file() => Kind::File { bytes: about.len() },
            kind if kind.is_dir() => Kind::Folder,
            kind if kind.is_symlink() => Kind::Link { target: fs::read_link(from)?.into() },
            _ => return Ok(None),
        };
        let age = about.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
        let modified = (age.as_secs(), age.subsec_nanos());
        Ok(Some(Self { root: root.clone(), kind, mode: about.permissions().mode() & 0o777, modified }))
    }

    /// Where it is on this machine, given its place in the container.
    pub fn source(&self, to: &Path) -> PathBuf {
        moved(to, &self.root.to, &self.root.from)
    }
}

#[derive(Clone, Default)]
pub struct Selection {
    /// By their absolute paths in the container, so a folder comes before what it holds.
    pub entries: BTreeMap<Box<Path>, Entry>,
    left_out: BTreeMap<PathBuf, Reason>,
}

impl Selection {
    pub async fn of_job(inputs: &[Input], store: &dyn ProgressStore, options: &Options) -> Result<Self> {
        let outputs = options.output_folders.iter().filter_map(|path| path.canonicalize().ok()).collect();
        let private = Private::new(store, &options.private_paths).await?;
        let rules = Rules { private, ignore_files: options.ignore_files, outputs };
        let inputs = inputs.to_vec();
        let selection = tokio::task::spawn_blocking(move || Self::new(&inputs, rules)).await??;
        selection.require_no_link_out(&options.folder)?;
        Ok(selection)
    }

    /// An input itself always goes. The rules are for what a folder holds.
    pub fn new(inputs: &[Input], rules: Rules) -> Result<Self> {
        let (mut selection, rules) = (Self::default(), Arc::new(rules));
        let mut inputs = inputs.to_vec();
        // An input that lands inside another takes that place.
        inputs.sort_by(|one, other| one.to.cmp(&other.to));
        for input in &inputs {
            let unreadable = || format!("cannot read {}", input.from.display());
            let root = input.from.canonicalize().with_context(unreadable)?;
            require_meant(&input.from, &root, &rules.private)?;
            let root = Arc::new(Root { from: root, to: input.to.clone().into() });
            let mut part = Self::walk(&root, &rules, true).with_context(unreadable)?;
            // A rule like `data/*` further up would undo the naming of `data`.
            if !part.has_visible_files() {
                part = Self::walk(&root, &rules, false).with_context(unreadable)?;
            }
            selection.entries.extend(part.entries);
            selection.left_out.extend(part.left_out);
        }
        selection.resolve_links(&rules.private);
        if !selection.left_out.is_empty() {
            let sent = selection.entries.iter().map(|(to, entry)| entry.source(to));
            for path in sent.chain(inputs.into_iter().map(|input| input.from)) {
                selection.left_out.remove(&path);
            }
        }
        Ok(selection)
    }

    fn walk(input: &Arc<Root>, rules: &Arc<Rules>, looks_above: bool) -> Result<Self> {
        let root = &input.from;
        let mut walk = WalkBuilder::new(root);
        let is_local = rules.ignore_files == IgnoreFiles::All;
        walk.standard_filters(rules.ignore_files != IgnoreFiles::None).hidden(false).git_exclude(is_local);
        if rules.ignore_files != IgnoreFiles::None {
            let looks_above = looks_above && is_local;
            // In a repository, rules from above its top do not apply. Outside one, a `.gitignore` still does.
            walk.require_git(is_local && root.ancestors().any(|folder| folder.join(".git").exists()));
            walk.add_custom_ignore_filename(OWN_IGNORE_FILE).parents(looks_above).git_global(looks_above);
            walk.current_dir(root);
        }
        let filter = rules.clone();
        walk.filter_entry(move |found| {
            let is_file = found.file_type().is_some_and(|kind| kind.is_file());
            filter.objection(found.path(), is_file).is_none()
        });

        let (mut part, mut passed_over) = (Self::default(), HashSet::new());
        for found in walk.build() {
            let path = match found {
                Ok(found) => found.into_path(),
                // A faulty line in an ignore file is skipped, as Git skips it.
                Err(fault) if !fault.is_io() => continue,
                Err(fault) => return Err(fault.into()),
            };
            let Some(entry) = Entry::read(input, &path)? else { continue };
            if entry.kind == Kind::Folder {
                for child in fs::read_dir(&path).with_context(|| path.display().to_string())? {
                    passed_over.insert(child?.path().into_os_string());
                }
            }
            passed_over.remove(path.as_os_str());
            part.entries.insert(moved(&path, root, &input.to).as_path().into(), entry);
        }
        for path in passed_over.into_iter().map(PathBuf::from) {
            let is_special = matches!(Entry::read(input, &path), Ok(None));
            let reason = rules.objection(&path, false).unwrap_or(if is_special {
                Reason::Special
            } else {
                Reason::Ignored
            });
            part.left_out.insert(path, reason);
        }
        Ok(part)
    }

    fn has_visible_files(&self) -> bool {
        let is_hidden =
            |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        self.entries.iter().any(|(to, entry)| entry.kind != Kind::Folder && !is_hidden(&entry.source(to)))
    }

    /// A link goes only if what it leads to goes, so none brings along a file that nobody named.
    fn resolve_links(&mut self, private: &Private) {
        let links = self.entries.iter().filter(|(_, entry)| matches!(entry.kind, Kind::Link { .. }));
        let targets = Vec::from_iter(links.map(|(to, entry)| entry.source(to).canonicalize().ok()));
        if targets.is_empty() {
            return;
        }
        let targets = HashSet::<PathBuf>::from_iter(targets.into_iter().flatten());
        let places = self.entries.iter().map(|(to, entry)| (entry.source(to), to.clone()));
        let places: HashMap<_, _> = places.filter(|(from, _)| targets.contains(from)).collect();
        let folders: HashSet<PathBuf> =
            self.entries.keys().flat_map(|to| to.ancestors().skip(1)).map(Path::to_owned).collect();
        self.entries.retain(|to, entry| {
            let from = entry.source(to);
            let Kind::Link { target } = &mut entry.kind else { return true };
            // Another input names something beyond it, and needs a folder in its place.
            if folders.contains(&**to) {
                return false;
            }
            let reason = match from.canonicalize() {
                Ok(real) if places.contains_key(&real) => {
                    *target = relative(&places[&real], to).into();
                    return true;
                }
                Ok(real) if private.is_behind(&from, &real) => Reason::Secret,
                Ok(real) => real
                    .ancestors()
                    .find_map(|path| self.left_out.get(path))
                    .copied()
                    .unwrap_or(Reason::LeadsOut),
                // The job may be what makes its target.
                Err(_)
                    if target
                        .components()
                        .all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) =>
                {
                    return true;
                }
                Err(_) => Reason::LeadsOut,
            };
            self.left_out.insert(from, reason);
            false
        });
    }

    /// A job would find out only once it is paid for.
    fn require_no_link_out(&self, base: &Path) -> Result<()> {
        let Some(links) = self.summary(base).names_of(Reason::LeadsOut) else { return Ok(()) };
        let message = format!(
            "these links lead out of the inputs: {links}. To send what one leads to, add the link to `inputs`; \
             to go without it, list it in {OWN_IGNORE_FILE}. Nothing was booked"
        );
        Err(Error::LinkLeadsOut(message).into())
    }

    /// Paths are given from `base`.
    pub fn summary(&self, base: &Path) -> InputSummary {
        let size = |entry: &Entry| match entry.kind {
            Kind::File { bytes } => Some(bytes),
            _ => None,
        };
        let sizes: Vec<u64> = self.entries.values().filter_map(size).collect();
        let left_out =
            self.left_out.iter().map(|(path, &reason)| LeftOut { path: shown(path, base), reason });
        InputSummary { files: sizes.len(), bytes: sizes.iter().sum(), left_out: left_out.collect() }
    }

    pub fn times(&self) -> Vec<Modified> {
        self.entries.values().map(|entry| entry.modified).collect()
    }

    /// With an earlier selection's times, files that were only touched since then pack to the same bytes.
    pub fn dated(mut self, times: &[Modified]) -> Self {
        for (entry, &time) in self.entries.values_mut().zip(times) {
            entry.modified = time;
        }
        self
    }
}

/// What goes to a node, and what stays.
#[derive(Clone, Debug, Serialize)]
pub struct InputSummary {
    pub files: usize,
    pub bytes: u64,
    pub left_out: Vec<LeftOut>,
}

#[derive(Clone, Debug, Serialize)]
pub struct LeftOut {
    pub path: String,
    pub reason: Reason,
}

impl InputSummary {
    pub fn reasons(&self) -> BTreeSet<Reason> {
        self.left_out.iter().map(|one| one.reason).collect()
    }

    /// The first few paths that stay for that reason, on one printable line.
    pub fn names_of(&self, reason: Reason) -> Option<String> {
        let mut paths = self.left_out.iter().filter(|one| one.reason == reason);
        let mut names: Vec<String> =
            paths.by_ref().take(MAX_NAMES_SHOWN).map(|one| printable::line(&one.path)).collect();
        names.extend(Some(paths.count()).filter(|&more| more > 0).map(|more| format!("and {more} more")));
        (!names.is_empty()).then(|| names.join(", "))
    }
}

impl Rules {
    /// `is_file` spares it the questions that only a folder can answer.
    fn objection(&self, path: &Path, is_file: bool) -> Option<Reason> {
        if self.private.is_secret(path) {
            Some(Reason::Secret)
        } else if self.outputs.iter().any(|folder| folder == path) || self.private.is_of_a_rental(path) {
            Some(Reason::Outputs)
        } else {
            // It holds this machine's paths, and works on no other.
            let is_environment = path.ends_with(".venv") || (!is_file && path.join("pyvenv.cfg").exists());
            is_environment.then_some(Reason::Environment)
        }
    }
}

/// Naming `data` does not name the key that it turns out to be a link to.
fn require_meant(named: &Path, real: &Path, private: &Private) -> Result<()> {
    if named.is_symlink() && private.is_behind(named, real) && !private.has_secret_name(named) {
        let (named, real) = (named.display(), real.display());
        let message =
            format!("{named} is a link to {real}, which may hold secrets; to send it, name that path");
        return Err(Error::LinkLeadsOut(message).into());
    }
    Ok(())
}

/// The same place under another folder.
fn moved(path: &Path, from: &Path, to: &Path) -> PathBuf {
    let within = path.strip_prefix(from).expect("an entry lies under its input");
    if within.as_os_str().is_empty() { to.into() } else { to.join(within) }
}

/// What a link at `link` must say to lead to `target`.
fn relative(target: &Path, link: &Path) -> PathBuf {
    let folder = link.parent().unwrap_or(link);
    let shared = folder.components().zip(target.components()).take_while(|(one, other)| one == other).count();
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    let path: PathBuf = up.chain(target.components().skip(shared)).collect();
    if path.as_os_str().is_empty() { ".".into() } else { path }
}

fn shown(path: &Path, base: &Path) -> String {
    path.strip_prefix(base).unwrap_or(path).display().to_string()
}
