//! Builds the web app into `OUT_DIR/site`, to be embedded. It works on a copy, so that
//! the checkout stays clean.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const NPM: &str = if cfg!(windows) { "npm.cmd" } else { "npm" };
const NOT_SOURCES: [&str; 4] = ["node_modules", "dist", "test-results", "playwright-report"];

fn main() -> io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it"));
    let (app, copy, site) = (Path::new("../../app"), out.join("app"), out.join("site"));
    remove(&site)?;
    fs::create_dir(&site)?;

    println!("cargo::rerun-if-changed=build.rs");
    if !app.join("package.json").is_file() {
        return Ok(());
    }
    // One by one, since Cargo would watch `node_modules` with the folder.
    let sources = entries_except(app, &NOT_SOURCES)?;
    for source in &sources {
        println!("cargo::rerun-if-changed={}", source.display());
    }
    println!("cargo::rerun-if-env-changed=IONET_SKIP_APP");
    let has_npm = || Command::new(NPM).arg("--version").output().is_ok();
    if is_set("IONET_SKIP_APP", "1") || !has_npm() {
        return Ok(());
    }

    if let Err(error) = build(&sources, &copy).and_then(|()| copy_tree(&copy.join("dist"), &site)) {
        println!("cargo::rerun-if-env-changed=CI");
        let level = if is_set("CI", "true") { "error" } else { "warning" };
        for line in format!("the web app is left out, because {error}").lines() {
            println!("cargo::{level}={line}");
        }
    }
    Ok(())
}

fn build(sources: &[PathBuf], copy: &Path) -> io::Result<()> {
    fs::create_dir_all(copy)?;
    for stale in entries_except(copy, &["node_modules"])? {
        remove(&stale)?;
    }
    for source in sources {
        copy_tree(source, &copy.join(name(source)))?;
    }
    // `npm ci` starts from nothing, so it runs only when what it installs from has changed.
    let manifests =
        ["package.json", "package-lock.json"].map(|file| fs::read(copy.join(file)).unwrap_or_default());
    let (wanted, record) = (manifests.concat(), copy.join("node_modules/.installed-from"));
    if fs::read(&record).ok().as_ref() != Some(&wanted) {
        npm(copy, &["ci", "--omit=dev", "--prefer-offline", "--no-audit", "--no-fund"])?;
        fs::create_dir_all(copy.join("node_modules"))?;
        fs::write(record, wanted)?;
    }
    npm(copy, &["run", "build"])
}

fn npm(folder: &Path, arguments: &[&str]) -> io::Result<()> {
    let output = Command::new(NPM).args(arguments).current_dir(folder).output()?;
    if output.status.success() {
        return Ok(());
    }
    let printed = [output.stdout, output.stderr].concat();
    Err(io::Error::other(format!(
        "`npm {}` failed:\n{}",
        arguments.join(" "),
        String::from_utf8_lossy(&printed)
    )))
}

fn is_set(variable: &str, value: &str) -> bool {
    env::var_os(variable).is_some_and(|found| found == value)
}

fn name(path: &Path) -> &OsStr {
    path.file_name().unwrap_or_default()
}

fn entries_except(folder: &Path, names: &[&str]) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| names.iter().all(|unwanted| name(path) != *unwanted));
    Ok(paths)
}

fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    if !from.is_dir() {
        return fs::copy(from, to).map(drop);
    }
    fs::create_dir_all(to)?;
    entries_except(from, &[])?.iter().try_for_each(|entry| copy_tree(entry, &to.join(name(entry))))
}

fn remove(path: &Path) -> io::Result<()> {
    match if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        other => other,
    }
}
