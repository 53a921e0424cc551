//! Taking a secret from a person or a pipe, so that it is in no command line.

use std::io::{IsTerminal, Read, stdin};

use anyhow::Result;
use rustix::termios::{self, LocalModes, OptionalActions};

/// It is above what any caller accepts, so a cut never passes for the whole.
const MAX_BYTES: u64 = 65 << 10;

pub fn read_unseen(prompt: &str) -> Result<String> {
    let mut secret = String::new();
    if !stdin().is_terminal() {
        stdin().take(MAX_BYTES).read_to_string(&mut secret)?;
        return Ok(secret);
    }
    eprintln!("{prompt}");
    let usual = termios::tcgetattr(stdin())?;
    let mut hidden = usual.clone();
    hidden.local_modes.remove(LocalModes::ECHO);
    termios::tcsetattr(stdin(), OptionalActions::Now, &hidden)?;
    let read = stdin().read_line(&mut secret);
    termios::tcsetattr(stdin(), OptionalActions::Flush, &usual)?;
    Ok(read.map(|_| secret)?)
}
