//! Telling a job's own faults from those that may pass, and from the cloud's.

use ionet_rent::Error;

/// Whether trying again would give the same.
pub fn is_final(error: &Error) -> bool {
    let may_pass = matches!(
        error,
        Error::Chain(_)
            | Error::Node(_)
            | Error::Other(_)
            | Error::NotCalledOff { .. }
            | Error::InsufficientFunds { .. }
    );
    !may_pass && !error.is_shortage()
}

/// Whether it is the chain, the indexer, or the cloud's own database, store or disk that fails.
pub fn is_our_outage(error: &Error) -> bool {
    let is_ours = |cause: &(dyn std::error::Error + 'static)| {
        cause.is::<sqlx::Error>() || cause.is::<object_store::Error>() || cause.is::<std::io::Error>()
    };
    error.is_outage() || matches!(error, Error::Other(error) if error.chain().any(is_ours))
}

pub fn is_wallet_low(error: &Error) -> bool {
    error.name() == "InsufficientFunds"
}

/// An error of the cloud's own can name its servers and folders, so only its log has that.
pub fn public_words(error: &Error) -> String {
    let words = match error {
        error if is_wallet_low(error) => "the cloud's own wallet is too low, which its operator must mend",
        error if is_our_outage(error) => "the cloud cannot reach a server or a disk that it needs",
        error => return format!("{error:#}"),
    };
    tracing::warn!("{words}: {error:#}");
    words.into()
}
