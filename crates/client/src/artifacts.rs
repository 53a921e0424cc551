//! The programs as `cargo xtask programs` built them.

pub struct Program {
    pub name: &'static str,
    pub id: crate::Pubkey,
    pub bytecode: &'static [u8],
    pub idl: &'static str,
}

macro_rules! program {
    ($name:literal, $id:expr) => {
        Program {
            name: $name,
            id: $id,
            bytecode: include_bytes!(concat!("../../../generated/ionet_", $name, ".so")),
            idl: include_str!(concat!("../../../generated/ionet_", $name, ".json")),
        }
    };
}

pub static PROGRAMS: [Program; 3] = [
    program!("staking", ionet_staking::ID_CONST),
    program!("rewards", ionet_rewards::ID_CONST),
    program!("market", ionet_market::ID_CONST),
];
