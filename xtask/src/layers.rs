//! Checking that dependencies point the way that `docs/design/architecture.md` says.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use xshell::{Shell, cmd};

/// What a package must not build, even through others. `NAME/FEATURE` stands for a feature.
const OUT_OF_REACH: [(&str, &[&str]); 2] = [
    ("ionet-client", &["ionet-cranks", "ionet-proof/provers", "cudarc", "wgpu"]),
    ("ionet-rent", &["clap", "anstream", "comfy-table", "console", "crossterm", "indicatif"]),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Layer {
    Program,
    Library,
    Service,
    Front,
    Development,
}

impl Layer {
    /// `folder` is relative to the workspace. A new top folder is an error, so that none goes unchecked.
    fn of(folder: &Path) -> Result<Self> {
        Ok(match folder.iter().next().and_then(|top| top.to_str()) {
            Some("programs") => Self::Program,
            Some("crates") => Self::Library,
            Some("cloud" | "gateway" | "indexer" | "oracle" | "worker") => Self::Service,
            Some("cli") => Self::Front,
            Some("dev" | "tests" | "xtask") => Self::Development,
            _ => bail!("{} is in no layer; give it one in xtask/src/layers.rs", folder.display()),
        })
    }

    fn may_depend_on(self, other: Self) -> bool {
        match self {
            Self::Program | Self::Library => matches!(other, Self::Program | Self::Library),
            Self::Service => matches!(other, Self::Program | Self::Library | Self::Service),
            // The binary holds the local network, for `ionet demo` and `ionet localnet`.
            Self::Front | Self::Development => true,
        }
    }
}

/// The part of `cargo metadata` that the rules read.
#[derive(Deserialize)]
struct Workspace {
    workspace_root: PathBuf,
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    manifest_path: PathBuf,
    dependencies: Vec<Dependency>,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
    /// A normal dependency has no kind.
    kind: Option<String>,
    /// Only our own packages have a path.
    path: Option<PathBuf>,
}

pub fn run(shell: &Shell) -> Result<()> {
    let metadata = cmd!(shell, "cargo metadata --locked --no-deps --format-version 1").read()?;
    let mut faults = upward_dependencies(&serde_json::from_str(&metadata)?)?;
    for (package, forbidden) in OUT_OF_REACH {
        // Metadata joins the features of the whole workspace. A tree has those that the package's own users get.
        let format = "{p}|{f}";
        let tree = cmd!(
            shell,
            "cargo tree --locked --package {package} --edges normal --prefix none --format {format}"
        );
        faults.extend(forbidden_reach(package, &tree.read()?, forbidden));
    }
    ensure!(faults.is_empty(), "the layers are broken:\n{}", faults.join("\n"));
    println!("The layers hold.");
    Ok(())
}

fn upward_dependencies(workspace: &Workspace) -> Result<Vec<String>> {
    let layer_of = |path: &Path| Layer::of(path.strip_prefix(&workspace.workspace_root)?);
    let mut faults = Vec::new();
    for Package { name, manifest_path, dependencies } in &workspace.packages {
        let layer = layer_of(manifest_path.parent().context("a manifest has no folder")?)?;
        for dependency in dependencies.iter().filter(|one| one.kind.as_deref() != Some("dev")) {
            let Some(other) = dependency.path.as_deref().map(layer_of).transpose()? else { continue };
            if !layer.may_depend_on(other) {
                faults.push(format!("{name} ({layer:?}) depends on {} ({other:?})", dependency.name));
            }
        }
    }
    Ok(faults)
}

/// Each line of `tree` is `NAME VERSION|FEATURE,FEATURE`.
fn forbidden_reach(package: &str, tree: &str, forbidden: &[&str]) -> Vec<String> {
    let mut reached = BTreeSet::new();
    for (name, rest) in tree.lines().filter_map(|line| line.split_once(' ')) {
        let features = rest.rsplit('|').next().unwrap_or_default().trim_end_matches(" (*)");
        reached.extend(features.split(',').map(|feature| format!("{name}/{feature}")));
        reached.insert(name.to_owned());
    }
    let found = forbidden.iter().filter(|name| reached.contains(**name));
    found.map(|name| format!("{package} reaches {name}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The faults of a workspace whose one package, in the folder `from`, depends on that in `to`.
    fn faults(from: &str, to: &str, kind: Option<&str>) -> Result<Vec<String>> {
        let root = PathBuf::from("/workspace");
        let dependencies = vec![
            Dependency { name: "serde".into(), kind: None, path: None },
            Dependency { name: to.into(), kind: kind.map(String::from), path: Some(root.join(to)) },
        ];
        let package =
            Package { name: from.into(), manifest_path: root.join(from).join("Cargo.toml"), dependencies };
        upward_dependencies(&Workspace { workspace_root: root, packages: vec![package] })
    }

    #[test]
    fn a_dependency_that_points_up_is_found_unless_only_tests_have_it() {
        for (from, to) in [
            ("crates/rent", "indexer"),
            ("crates/rent", "gateway/public"),
            ("crates/rent", "cli"),
            ("crates/rent", "dev/testkit"),
            ("worker", "dev/testkit"),
            ("worker", "cli"),
        ] {
            let counts = [None, Some("build"), Some("dev")].map(|kind| faults(from, to, kind).unwrap().len());
            assert_eq!(counts, [1, 1, 0], "{from} to {to}");
        }
    }

    #[test]
    fn a_dependency_that_points_down_or_across_is_allowed() {
        for (from, to) in
            [("crates/client", "programs/market"), ("oracle", "gateway/proofs"), ("dev/bench", "oracle")]
        {
            assert!(faults(from, to, None).unwrap().is_empty(), "{from} to {to}");
        }
    }

    #[test]
    fn a_folder_in_no_layer_is_an_error() {
        assert!(faults("elsewhere", "crates/job", None).is_err());
    }

    #[test]
    fn a_forbidden_package_or_feature_is_found_by_its_whole_name() {
        let tree = "sdk v0.1.0 (/workspace/sdk)|\nproof v0.1.0|default,provers (*)\nclap v4.6.0|std\nconsole-api v1.0.0|";
        let found = forbidden_reach("sdk", tree, &["clap", "console", "proof/provers", "proof/wgpu"]);
        assert_eq!(found, ["sdk reaches clap", "sdk reaches proof/provers"]);
    }
}
