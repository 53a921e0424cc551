//! Saying where a posted file departs from the chain, or from the file that it should have been.

use ionet_client::economics::{IO_DECIMALS, decimal};
use ionet_client::epoch::{DeviceLine, EpochFile};
use ionet_client::events::RootPosted;

/// Of devices, and again of wallets.
const MAX_LISTED: usize = 50;

pub(super) fn with_root(file: &EpochFile, root: &RootPosted) -> Vec<String> {
    let given = file.root();
    let parts = [
        ("hour", given.hour == root.hour),
        ("rewards root", given.rewards_root == root.rewards_root),
        ("attestation root", given.attestation_root == root.attestation_root),
        ("amount", given.amount == root.amount),
    ];
    differing(parts).map(|part| format!("the {part} on chain is not the file's")).collect()
}

pub(super) fn files(posted: &EpochFile, right: &EpochFile) -> Vec<String> {
    let parts = [
        ("rules", posted.rules == right.rules),
        ("link to the previous file", posted.previous_hash == right.previous_hash),
        ("emission", posted.emission == right.emission),
        ("amount awarded", posted.awarded == right.awarded),
        ("total weights", (posted.gpu_weight, posted.cpu_weight) == (right.gpu_weight, right.cpu_weight)),
    ];
    let mut problems: Vec<String> =
        differing(parts).map(|part| format!("the file is wrong in its {part}")).collect();

    let missing = right.devices.iter().filter(|line| posted.device(&line.sighting.device).is_none());
    let missing = missing.map(|line| format!("device {} is left out", line.sighting.device));
    let wrong = posted.devices.iter().filter_map(|line| device(line, right.device(&line.sighting.device)));
    list(&mut problems, "devices", missing.chain(wrong));

    let missing = right.wallets.iter().filter(|line| posted.wallet(&line.wallet).is_none());
    let missing =
        missing.map(|line| format!("wallet {} is left out, with {} IO", line.wallet, io(line.lifetime)));
    let wrong = posted.wallets.iter().filter(|line| right.wallet(&line.wallet) != Some(line)).map(|line| {
        let (earned, lifetime) =
            right.wallet(&line.wallet).map_or((0, 0), |right| (right.earned, right.lifetime));
        let [given, given_in_all, due, due_in_all] = [line.earned, line.lifetime, earned, lifetime].map(io);
        format!("wallet {} has {given} IO and {given_in_all} in all, not {due} and {due_in_all}", line.wallet)
    });
    list(&mut problems, "wallets", missing.chain(wrong));
    problems
}

fn device(posted: &DeviceLine, right: Option<&DeviceLine>) -> Option<String> {
    let address = posted.sighting.device;
    let Some(right) = right else { return Some(format!("device {address} was not in service")) };
    let (given, found) = (&posted.sighting.verdict, &right.sighting.verdict);
    let difference = if posted == right {
        return None;
    } else if given.name() != found.name() {
        format!("is given as {}, but was {}", given.name(), found.name())
    } else if posted.reward != right.reward {
        format!("is given {} IO, but earned {}", io(posted.reward), io(right.reward))
    } else if given != found {
        "has other rates or another reason than its transcript shows".into()
    } else if posted.sighting != right.sighting {
        "has another owner, class, price or transcript than it had".into()
    } else if posted.backing != right.backing {
        "has other stake than it had throughout the hour".into()
    } else {
        "has its reward split or explained wrongly, or a wrong hour for its last proof".into()
    };
    Some(format!("device {address} {difference}"))
}

fn differing<const COUNT: usize>(parts: [(&str, bool); COUNT]) -> impl Iterator<Item = &str> {
    parts.into_iter().filter(|(_, same)| !same).map(|(part, _)| part)
}

fn list(problems: &mut Vec<String>, kind: &str, mut found: impl Iterator<Item = String>) {
    problems.extend(found.by_ref().take(MAX_LISTED));
    let more = found.count();
    problems.extend((more > 0).then(|| format!("{more} more {kind} are wrong")));
}

fn io(amount: u64) -> String {
    decimal::format(amount, IO_DECIMALS)
}
