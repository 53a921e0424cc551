use anchor_lang::Event as _;
use anchor_lang::event::EVENT_IX_TAG_LE;
use ionet_client::events::{Event, RewardClaimed};
use ionet_client::staking::state::Stamp;
use ionet_client::{ClientError, ProgramIds};

use crate::fleet::key;

fn stamp() -> Stamp {
    Stamp { account: key(1), sequence: 7, time: 1_800_000_000 }
}

fn claim() -> Vec<u8> {
    [EVENT_IX_TAG_LE, &RewardClaimed { stamp: stamp(), wallet: key(2), amount: 30, claimed: 40 }.data()]
        .concat()
}

#[test]
fn an_event_decodes_even_with_fields_appended() {
    let programs = ProgramIds::default();
    for data in [claim(), [claim(), vec![9; 16]].concat()] {
        let event = Event::decode(&programs, &programs.rewards, &data).unwrap().unwrap();
        assert_eq!(
            (event.name(), event.stamp(), event.program(&programs)),
            ("RewardClaimed", stamp(), programs.rewards)
        );
        let Event::RewardClaimed(claim) = event else { panic!("{event:?}") };
        assert_eq!((claim.wallet, claim.amount, claim.claimed), (key(2), 30, 40));
    }
}

#[test]
fn our_bytes_from_another_program_are_ignored() {
    assert!(Event::decode(&ProgramIds::default(), &key(9), &claim()).unwrap().is_none());
}

#[test]
fn the_configured_ids_decide_which_programs_are_ours() {
    let programs = ProgramIds { rewards: key(9), ..ProgramIds::default() };
    assert!(Event::decode(&programs, &key(9), &claim()).unwrap().is_some());
    assert!(Event::decode(&programs, &ProgramIds::default().rewards, &claim()).unwrap().is_none());
}

#[test]
fn an_ordinary_call_to_our_program_is_not_an_event() {
    let programs = ProgramIds::default();
    for data in [&claim()[EVENT_IX_TAG_LE.len()..], &[]] {
        assert!(Event::decode(&programs, &programs.rewards, data).unwrap().is_none());
    }
}

#[test]
fn an_event_of_ours_that_cannot_be_read_is_an_error_and_never_skipped() {
    let (programs, whole) = (ProgramIds::default(), claim());
    let unknown = [EVENT_IX_TAG_LE, &[0xee; 64]].concat();
    let cases = [
        (programs.rewards, &whole[..whole.len() - 1]),
        (programs.rewards, &unknown),
        (programs.market, &whole),
    ];
    for (emitter, data) in cases {
        let error = Event::decode(&programs, &emitter, data).unwrap_err();
        assert!(matches!(error, ClientError::UnknownEvent { program } if program == emitter), "{error}");
    }
}
