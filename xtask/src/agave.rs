//! The whole story on a real validator.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::cargo::build_apart;
use crate::{own, validator};

pub fn run(shell: &Shell, alpenglow_only: bool) -> Result<()> {
    let (validator, programs) = (validator::ensure(shell)?, shell.current_dir().join("target/own-programs"));
    own::run(shell, &programs)?;
    let (ionet, story) = (build_apart(shell, "ionet", false)?, build_apart(shell, "story", false)?);
    let (ionet, story) = (ionet.path(), story.path());
    for consensus in [None, Some("--alpenglow")].into_iter().skip(alpenglow_only.into()) {
        cmd!(
            shell,
            "{story} --ionet {ionet} agave --validator {validator} --programs {programs} {consensus...}"
        )
        .run()?;
    }
    Ok(())
}
