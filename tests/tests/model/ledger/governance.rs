use ionet_client::staking::instruction::NetworkPause;
use ionet_client::staking::state::Governance;

use super::{Ledger, no_rule};
use crate::call::{Call, Flows};

impl Ledger {
    pub(super) fn govern(&mut self, call: &Call) -> Flows {
        let governance = || call.old::<Governance>("governance");
        let subject = |kind| call.key(if kind == "settings" { "governance" } else { kind });
        match call.name().split_once('_').unwrap_or_default() {
            (kind, "propose") => {
                call.require_signer(&governance().authority);
                self.proposals
                    .insert(subject(kind), call.now + i64::from(call.network.params().change_delay));
            }
            (kind, "apply") => {
                let due_at =
                    self.proposals.remove(&subject(kind)).expect("only a proposal applies, and only once");
                assert!(call.now >= due_at, "a change applied before its delay was over");
            }
            ("network", "pause")
                if call.args::<NetworkPause>().paused && call.signed_by(&call.network.settings.guardian) => {}
            ("network", "pause") | ("services", "set") | ("authority", "offer") => {
                call.require_signer(&governance().authority)
            }
            ("authority", "accept") => {
                call.require_signer(&governance().successor.expect("there was an offer"))
            }
            _ => no_rule(call),
        }
        Flows::default()
    }
}
