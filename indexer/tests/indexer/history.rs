//! Epoch files, rollups and retention, over a simulated fleet.

use std::fs;

use ionet_client::ClientError;
use ionet_client::api::Page;
use ionet_client::epoch::{DeviceLine, EpochFile, Verdict};
use ionet_indexer::database::Engine;
use ionet_indexer::replies::*;
use ionet_indexer::{Retention, derived};
use sqlx::{AssertSqlSafe, Row, query, query_scalar};

use crate::fleet::Index;
use crate::storage::Storage;
use crate::world::io;

const SHORT: Retention = Retention { hours: 24, days: 3 };

async fn a_file_is_served_in_blocks_from_the_first_oracle_that_has_it_whole(storage: Storage) {
    let mut index = Index::start(storage, 1_500, Retention::DEFAULT).await;
    let (root, file) = index.post(1).await;
    let mut forged = file.clone();
    forged.wallets.last_mut().unwrap().lifetime += 1;
    fs::write(index.spare.path(&root), forged.encode()).unwrap();
    index.catch_up().await;

    let (api, trees) = (&index.replica.api, file.trees());
    assert_eq!(api.epoch_file(&root.file_hash).await.unwrap().0, file);
    for number in (0..1_500).step_by(31).chain([1_499]) {
        let (device, wallet) = (index.fleet.device(number), index.fleet.wallet(number));
        assert_eq!(api.reward_proof(1, &wallet).await.unwrap(), trees.reward_proof(&wallet));
        assert_eq!(api.attestation(1, &device).await.unwrap(), trees.attestation(&device));
    }
    let (mut lines, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(after) = cursor {
        let page = index.get::<EpochDetail>(&format!("/v1/epochs/1?limit=200{after}")).await.lines;
        lines.extend(page.items.into_iter().map(|line| (line.device, line.reward)));
        cursor = page.next.map(|next| format!("&cursor={next}"));
    }
    let expected = file.devices.iter().map(|line| (line.sighting.device.to_string(), io(line.reward)));
    assert_eq!(lines, Vec::from_iter(expected));

    // Its 300 stakers make this line longer than a block.
    let crowded = &file.devices[0];
    let detail: LineDetail = index.get(&format!("/v1/epochs/1/devices/{}", crowded.sighting.device)).await;
    assert_eq!(detail.explanation, file.explain_device(crowded).unwrap());
    assert_eq!(detail.stakers_reward, io(crowded.holder_rewards.iter().sum()));
}

/// Every row that is made from the files.
async fn rows(index: &Index) -> Vec<String> {
    let (mut db, mut rows) = (index.storage.connect().await, Vec::new());
    for table in [
        "epochs",
        "epoch_files",
        "parts",
        "hour_blocks",
        "day_blocks",
        "record_blocks",
        "device_states",
        "census",
        "network_hours",
    ] {
        for row in query(AssertSqlSafe(format!("SELECT * FROM {table}"))).fetch_all(&mut db).await.unwrap() {
            let cell = |at| match (row.try_get::<i64, _>(at), row.try_get::<Vec<u8>, _>(at)) {
                (Ok(number), _) => number.to_string(),
                (_, Ok(bytes)) => hex::encode(bytes),
                _ => row.try_get::<String, _>(at).unwrap_or_default(),
            };
            rows.push(format!("{table} {}", Vec::from_iter((0..row.len()).map(cell)).join(" ")));
        }
    }
    rows.sort();
    rows
}

async fn history_is_rolled_up_and_dropped_alike_in_whatever_order_files_come(storage: Storage) {
    let (mut timely, mut late) =
        tokio::join!(Index::start(storage, 400, SHORT), Index::start(Storage::sqlite(), 400, SHORT));
    // Days 1 and 2, and then days 30 to 32, by when the first two have left the window.
    let hours = Vec::from_iter([23, 24, 25, 720].into_iter().chain(722..=746));
    let (mut files, mut withheld) = (Vec::new(), Vec::new());
    for &hour in &hours {
        files.push(timely.post(hour).await.1);
        timely.catch_up().await;
        let (root, file) = late.post(hour).await;
        if [24, 730, 745].contains(&hour) {
            fs::remove_file(late.oracle.path(&root)).unwrap();
            withheld.push((root, file));
        }
    }
    let failure = late.archivist.catch_up().await.unwrap_err();
    assert!(failure.to_string().contains("hour 745"), "{failure}");
    derived::catch_up(&late.database).await.unwrap();
    for (root, file) in withheld {
        fs::write(late.spare.path(&root), file.encode()).unwrap();
    }
    late.catch_up().await;
    let (expected, found) = (rows(&timely).await, rows(&late).await);
    assert_eq!(expected.iter().zip(&found).find(|(a, b)| a != b), None);
    assert_eq!(expected.len(), found.len());

    for number in [0, 7, 9, 14, 399] {
        check_device(&timely, &files, number).await;
    }
    let (api, wallet) = (&timely.replica.api, timely.fleet.wallet(0));
    let earned =
        |hours: &[EpochFile]| io(hours.iter().map(|file| file.wallet(&wallet).unwrap().earned).sum());
    let days = timely.all::<WalletReward>(&format!("/v1/wallets/{wallet}/rewards?step=day&limit=2")).await;
    let days = Vec::from_iter(days.into_iter().map(|day| (day.number, day.earned)));
    assert_eq!(days, [(32, earned(&files[27..])), (31, earned(&files[4..27])), (30, earned(&files[3..4]))]);
    let hourly = timely.all::<WalletReward>(&format!("/v1/wallets/{wallet}/rewards?limit=10")).await;
    assert_eq!((hourly.len(), &hourly[0].lifetime), (24, &earned(&files)));

    assert!(api.reward_proof(723, &wallet).await.unwrap().is_some());
    assert!(matches!(api.reward_proof(722, &wallet).await, Err(ClientError::Api { status: 400, .. })));
    assert!(matches!(
        api.epoch_file(&files[4].root().file_hash).await,
        Err(ClientError::Api { status: 404, .. })
    ));
    let periods: Page<Period> = timely.get("/v1/network/history?step=day").await;
    let awarded = |day: u32| {
        io(files.iter().filter(|file| file.hour().div_ceil(24) == day).map(|file| file.awarded).sum())
    };
    assert_eq!(periods.items.len(), 32);
    for period in periods.items {
        assert_eq!(period.activity.emitted, awarded(period.number));
        assert_eq!(
            period.verdicts.map(|counts| counts.rented),
            [1, 2, 30, 31, 32].contains(&period.number).then_some(20)
        );
    }
    if timely.storage.engine() == Engine::Postgres {
        let partitions = query_scalar("SELECT COUNT(*) FROM pg_tables WHERE tablename LIKE '%\\_blocks\\_%'");
        assert_eq!(partitions.fetch_one(&mut timely.storage.connect().await).await.ok(), Some(24i64 + 3 + 1));
    }
}

async fn check_device(index: &Index, files: &[EpochFile], number: u32) {
    let address = index.fleet.device(number);
    let lines = Vec::from_iter(files.iter().map(|file| file.device(&address).unwrap()));
    let reward = |lines: &[&DeviceLine]| io(lines.iter().map(|line| line.reward).sum());
    let proven = |lines: &[&DeviceLine]| {
        lines.iter().filter(|line| matches!(line.sighting.verdict, Verdict::Proven { .. })).count()
    };

    let device = index.get::<DeviceDetail>(&format!("/v1/devices/{address}")).await.device;
    assert_eq!((device.lifetime_reward, device.reliability.hours), (reward(&lines), 26));
    assert_eq!(device.uptime.proven_hours as usize, proven(&lines[3..]));
    let parts = |line: &&DeviceLine| {
        u128::from(line.holder_rewards[0]) * 1_000_000_000_000 / u128::from(line.backing.owner_stake)
    };
    let expected = ionet_client::economics::decimal::format(lines[3..].iter().map(parts).sum::<u128>(), 10);
    assert_eq!(device.staking_yield.emission_percent, expected);

    let hours = index.all::<EpochLine>(&format!("/v1/devices/{address}/hours?limit=10")).await;
    let expected = (723..=746).zip(&lines[5..]).map(|(hour, line)| (hour, io(line.reward)));
    assert_eq!(
        Vec::from_iter(hours.into_iter().rev().map(|line| (line.hour, line.reward))),
        Vec::from_iter(expected)
    );
    let days = index.all::<DeviceDay>(&format!("/v1/devices/{address}/days?limit=2")).await;
    let days =
        Vec::from_iter(days.into_iter().map(|day| (day.day, day.reward, usize::from(day.proven_hours))));
    let expected = [(32, &lines[27..]), (31, &lines[4..27]), (30, &lines[3..4])];
    assert_eq!(days, expected.map(|(day, lines)| (day, reward(lines), proven(lines))));
}

on_both_engines!(
    a_file_is_served_in_blocks_from_the_first_oracle_that_has_it_whole,
    history_is_rolled_up_and_dropped_alike_in_whatever_order_files_come,
);
