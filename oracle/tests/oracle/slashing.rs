//! From wrong openings to a case that anyone can check.

use ionet_client::economics::hours::DAY;
use ionet_client::staking::state::Device;
use ionet_client::{Pubkey, Signer};
use ionet_oracle::audit::Unauditable;
use ionet_oracle::{Evidence, STRIKES};
use ionet_proof::{ImpostorProver, ReferenceProver, Versioned};

use crate::world::{STAKE, World};

async fn has_case(world: &World, device: &Pubkey) -> bool {
    world.client.fetch::<Device>(device).await.unwrap().case.is_some()
}

#[tokio::test(flavor = "multi_thread")]
async fn three_wrong_openings_open_a_case_and_nothing_less_does() {
    let mut world = World::with_oracles(3).await;
    let (honest, cheat) =
        (world.supply("honest", ReferenceProver).await, world.supply("cheat", ImpostorProver).await);
    let twice = world.supply("twice", ImpostorProver).await;
    let offline: Pubkey = world.register("offline").await.device.into();
    world.begin().await;
    world.run_hour(2).await;
    world.run_windows(3).await;
    world.workers[2].set_busy(true);
    world.run_hour(3).await;
    world.run_hour(4).await;
    // The third hour's root could still be vetoed.
    assert!(!has_case(&world, &cheat).await);

    world.run_hour(5).await;
    let case = world.client.fetch::<Device>(&cheat).await.unwrap().case.unwrap();
    assert_eq!(case.amount, STAKE / 10);
    for device in [honest, twice, offline] {
        assert!(!has_case(&world, &device).await);
    }

    let auditor = world.auditor(&[]).await;
    let audit = auditor.slash(&cheat).await.unwrap();
    assert_eq!(
        (audit.strikes.iter().map(|strike| strike.hour).collect(), audit.problems),
        (vec![2, 3, 4], vec![])
    );
    assert!(matches!(auditor.slash(&twice).await.unwrap_err().downcast_ref(), Some(Unauditable::NoCase)));

    let api = ionet_client::api::Api::new(&world.nodes[0].url);
    let bytes = api.bytes(&format!("/v1/evidence/{}", hex::encode(case.evidence)), u64::MAX).await.unwrap();
    let evidence = Evidence::decode(&bytes).unwrap();
    let refusal = |evidence: &Evidence, device| evidence.check(device).unwrap_err().to_string();
    assert!(refusal(&evidence, &honest).contains("another device's"));
    let one_strike_thrice = Evidence([(); STRIKES].map(|()| evidence.0[0].clone()));
    assert!(refusal(&one_strike_thrice, &cheat).contains("different ones"));
    let mut framed = evidence.clone();
    framed.0[1].transcript.openings[0].body.memory.leaves[0].values[0] ^= 1;
    assert!(refusal(&framed, &cheat).contains("shows no wrong opening"));

    // A quorum can open a case with any hash, and the audit is how the arbiter finds that out.
    let keys = [&*world.nodes[0].key, &*world.nodes[1].key];
    for (device, hash, problem) in
        [(honest, case.evidence, "another device's"), (offline, [7; 32], "no oracle serves")]
    {
        let open = world.client.slash_open(&keys.map(|key| key.pubkey()), device, 1_000, hash);
        world.client.send(&[open], keys[0], &keys).await.unwrap();
        let problems = auditor.slash(&device).await.unwrap().problems;
        assert!(problems[0].contains(problem), "{problems:?}");
    }

    let arbiter = &world.localnet.authority;
    world.client.send(&[world.client.slash_dismiss(arbiter.pubkey(), cheat)], arbiter, &[]).await.unwrap();
    world.localnet.skip(16 * DAY).await.unwrap();
    world.settle_quorum().await;
    assert!(!has_case(&world, &cheat).await);
    let again = world.client.slash_open(&keys.map(|key| key.pubkey()), cheat, 1_000, case.evidence);
    world.client.send(&[again], keys[0], &keys).await.unwrap();
    let problems = auditor.slash(&cheat).await.unwrap().problems;
    assert!(problems[0].contains("older than the case before"), "{problems:?}");
}
