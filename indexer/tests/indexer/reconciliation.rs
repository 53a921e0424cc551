use ionet_client::api::Reconciliation;
use ionet_client::economics::ONE_IO;
use ionet_client::instructions::TOKEN_PROGRAM;
use ionet_client::{Pubkey, Signer, associated_token_account, genesis};
use serde_json::{Value, json};
use solana_rpc_client_api::request::RpcRequest;

use crate::market::{CPU, Host, PROVEN, Spec};
use crate::storage::Storage;
use crate::world::{World, io, vault};

/// Where a token account holds its amount.
const AMOUNT: std::ops::Range<usize> = 64..72;

/// A world with tokens in all four kinds of vault, and one vault of each kind.
async fn with_full_vaults(storage: Storage) -> (World, Host, [(&'static str, &'static str, Pubkey); 4]) {
    let world = World::start(storage).await;
    let (client, usdc, host) = (&world.client, world.localnet.usdc_mint, world.supply(CPU).await);
    world.pass_hour(&[(&host, PROVEN)], None).await;
    world.claim(1).await;
    world.rent(&host, usdc, None).await;
    let lease = world.start_lease(&host, usdc).await;
    world.sync().await;
    let vaults = [
        ("emission", "IO", client.emission_vault()),
        ("stake", "IO", client.stake_vault(&host.address)),
        ("escrow", "USDC", client.escrow(&lease.cluster)),
        ("desk", "USDC", client.desk(&usdc)),
    ];
    assert!(world.books().await.ok);
    (world, host, vaults)
}

fn wrong_kinds(books: &Reconciliation) -> Vec<&str> {
    assert_eq!(books.ok, books.vaults.iter().all(|vault| vault.ok));
    books.vaults.iter().filter(|vault| !vault.ok).map(|vault| &*vault.kind).collect()
}

/// Takes one base unit out of a vault, as only a faulty program could.
async fn leak(world: &World, vault: Pubkey) {
    let mut data = world.client.raw_accounts(&[vault]).await.unwrap().remove(0).unwrap().data;
    let amount = u64::from_le_bytes(data[AMOUNT].try_into().unwrap());
    data[AMOUNT].copy_from_slice(&(amount - 1).to_le_bytes());
    let params = json!([vault.to_string(), {"data": hex::encode(data)}]);
    world
        .client
        .rpc()
        .send::<Value>(RpcRequest::Custom { method: "surfnet_setAccount" }, params)
        .await
        .unwrap();
}

async fn a_donation_shows_only_as_donated(storage: Storage) {
    let (world, _, vaults) = with_full_vaults(storage).await;
    let (before, staked) = (world.books().await, world.indexer.api.supply().await.unwrap().staked);
    let donor = world.renter.pubkey();
    for (_, symbol, address) in vaults {
        let (mint, one) = if symbol == "IO" {
            (world.client.io_mint, ONE_IO)
        } else {
            (world.localnet.usdc_mint, 1_000_000)
        };
        let source = associated_token_account(&donor, &mint, &TOKEN_PROGRAM);
        world.send(&[genesis::transfer(&donor, &source, &address, 7 * one)], &[]).await;
    }
    world.sync().await;
    let after = world.books().await;
    assert!(after.ok, "{after:?}");
    for (kind, symbol, _) in vaults {
        let (before, after) = (vault(&before, kind, symbol), vault(&after, kind, symbol));
        assert_eq!((&*after.donated, &after.indexed), ("7", &before.indexed));
        assert_ne!(after.chain, before.chain);
    }
    assert_eq!(world.indexer.api.supply().await.unwrap().staked, staked);
}

async fn a_vault_that_is_one_unit_short_is_wrong_whatever_another_holds(storage: Storage) {
    let (world, _, vaults) = with_full_vaults(storage).await;
    let (client, donor) = (&world.client, world.renter.pubkey());
    let other = client.stake_vault(&world.supply(Spec { name: "other", ..CPU }).await.address);
    world.send(&[genesis::transfer(&donor, &client.io_account(&donor), &other, ONE_IO)], &[]).await;
    let mut expected = Vec::new();
    for (kind, _, address) in vaults {
        leak(&world, address).await;
        expected.push(kind);
        assert_eq!(wrong_kinds(&world.books().await), expected);
    }
}

async fn a_doctored_index_is_wrong(storage: Storage) {
    let (world, ..) = with_full_vaults(storage).await;
    let mut expected = Vec::new();
    for (kind, edit) in [
        ("emission", "DELETE FROM epochs"),
        ("stake", "DELETE FROM totals WHERE name = 'staked'"),
        ("escrow", "UPDATE clusters SET state = (SELECT state FROM clusters WHERE ended_at IS NOT NULL)"),
        ("desk", "DELETE FROM lots"),
    ] {
        world.doctor(edit).await;
        expected.push(kind);
        assert_eq!(wrong_kinds(&world.books().await), expected);
    }
}

async fn a_chain_that_has_moved_on_is_not_wrong(storage: Storage) {
    let world = World::start(storage).await;
    let (client, usdc, host) = (&world.client, world.localnet.usdc_mint, world.supply(CPU).await);
    let file = world.pass_hour(&[(&host, PROVEN)], None).await;
    world.rent(&host, usdc, None).await;
    world.sync().await;

    let lock = world.storage.block_commits().await;
    world.claim(1).await;
    world.clear_desk().await;
    world.start_lease(&host, usdc).await;
    world.supply(Spec { name: "new", ..CPU }).await;
    world.post(&world.end_hour(&[(&host, PROVEN)], Some(&file)).await).await;

    assert_eq!(world.indexer.api.supply().await.unwrap().staked, CPU.stake);
    let books = world.books().await;
    assert!(books.ok && books.vaults.iter().all(|vault| vault.indexed == vault.chain), "{books:?}");
    let staked = client.token_balance(&client.stake_vault(&host.address)).await.unwrap() + CPU.stake;
    assert_eq!(vault(&books, "stake", "IO").indexed, io(staked));
    drop(lock);
}

on_both_engines!(
    a_donation_shows_only_as_donated,
    a_vault_that_is_one_unit_short_is_wrong_whatever_another_holds,
    a_doctored_index_is_wrong,
    a_chain_that_has_moved_on_is_not_wrong,
);
