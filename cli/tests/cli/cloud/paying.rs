use ionet_client::instructions::{TOKEN_PROGRAM, create_associated_account};
use ionet_client::{Client, Pubkey, Signer, associated_token_account, files, genesis};
use ionet_testkit::cloud::Api;
use ionet_testkit::eventually;
use serde_json::{Value, json};

use super::{Local, items, pay, refused};
use crate::harness::{Network, User, text};

pub fn await_credit(team: &Api, credit: &str) {
    eventually(&format!("the credit is {credit}"), || team.get("/v1/account").unwrap()["credit"] == credit);
}

/// As any wallet would.
pub fn transfer(network: &Network, sender: &User, mint: &Value, to: &Value, amount: u64) {
    let (key, [mint, to]) = (
        files::read_key(&sender.key).unwrap(),
        [mint, to].map(|address| text(address).parse::<Pubkey>().unwrap()),
    );
    let [from, into] =
        [key.pubkey(), to].map(|owner| associated_token_account(&owner, &mint, &TOKEN_PROGRAM));
    let instructions = [
        create_associated_account(&key.pubkey(), &to, &mint, &TOKEN_PROGRAM),
        genesis::transfer(&key.pubkey(), &from, &into, amount),
    ];
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let client = Client::connect(text(&network.file["rpc_url"]), Default::default()).await.unwrap();
        client.send(&instructions, &key, &[]).await.unwrap();
    });
}

impl Local {
    pub fn takes_a_card_within_its_limit_and_refunds_it(&self) {
        let team = self.team("card@example.test", "0");
        refused(&team, "POST /v1/payments", json!({"amount": "5.001"}), "InvalidInput");
        let payment = team.call("POST /v1/payments", json!({"amount": "60"})).unwrap();
        refused(&team, "POST /v1/payments", json!({"amount": "41"}), "CardLimitReached");
        let forged = json!({"type": "checkout.session.completed", "data": {"object": {"client_reference_id": payment["id"]}}});
        refused(&team, "POST /v1/stripe/events", forged, "InvalidInput");
        let refund = format!("POST /v1/payments/{}/refund", text(&payment["id"]));
        refused(&team, &refund, json!({"amount": "1"}), "NotRefundable");

        pay(&payment);
        await_credit(&team, "60");
        self.grant(&team, "100", "gift");
        refused(&team, &refund, json!({"amount": "61"}), "NotRefundable");
        team.call(&refund, json!({"amount": "10.25"})).unwrap();
        // A second is taken once Stripe has the first.
        eventually("the rest is refunded", || team.call(&refund, json!({"amount": "49.75"})).is_ok());
        await_credit(&team, "100");
        assert_eq!(items(team.get("/v1/payments").unwrap())[0]["refunded"], "60");
    }

    pub fn credits_transfers(&self) {
        let (team, sender, operator) =
            (self.team("tokens@example.test", "0"), self.network.user("sender"), self.operator());
        let (deposit, before) =
            (team.call("POST /v1/deposit-address", Value::Null).unwrap(), operator.balance("USDC"));
        for (mint, amount) in
            [("usdc_mint", 12_000_001), ("usdc_mint", 3_000_000), ("io_mint", 1_000_000_199)]
        {
            transfer(&self.network, &sender, &self.network.file[mint], &deposit["address"], amount);
        }
        // Ten $IO are worth five dollars, and the rest under a millionth.
        await_credit(&team, "20.000001");
        eventually("the tokens are in the funding wallet", || {
            operator.balance("USDC") - before == 1_500_000_100
        });
        assert_eq!(items(team.get("/v1/ledger?kind=transfer").unwrap()).len(), 3);
    }
}
