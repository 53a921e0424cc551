use ionet_economics::fees::{DEFAULT_PAYMENT_FEE, FeeRates, share_with_carry};
use ionet_economics::price::TokenPrice;
use ionet_economics::{Bps, MicroUsd};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::{amounts, big};

fn rates() -> impl Strategy<Value = FeeRates> {
    (0..=1_000u16, 0..=1_000u16, 0..=1_000u16).prop_map(|(payment, reservation, supplier)| FeeRates {
        payment: Bps(payment),
        reservation: Bps(reservation),
        supplier: Bps(supplier),
    })
}

proptest! {
    #[test]
    fn fees_apply_to_the_base_cost_and_lose_nothing(rates in rates(), cost in amounts(63)) {
        let bill = rates.bill_floor(cost)?;
        prop_assert_eq!(big(bill.renter_fees), big(cost) * (rates.payment.0 + rates.reservation.0) / 10_000u16);
        prop_assert_eq!(big(bill.supplier_fee), big(cost) * rates.supplier.0 / 10_000u16);
        prop_assert_eq!(bill.total()?, cost + bill.renter_fees);
        prop_assert_eq!(bill.earnings()? + bill.fees()?, bill.total()?);
    }

    /// Settlement subtracts an earlier bill from a later one.
    #[test]
    fn no_part_of_a_bill_falls_as_the_cost_rises(rates in rates(), cost in amounts(62), more in 0..20u64) {
        let (before, after) = (rates.bill_floor(cost)?, rates.bill_floor(cost + more)?);
        prop_assert!(after.earnings()? >= before.earnings()? && after.fees()? >= before.fees()?);
    }

    #[test]
    fn carried_shares_add_up_to_one_share_of_the_sum(parts in vec((amounts(56), 0..=10_000u16), 1..40)) {
        let (mut paid, mut carry, mut exact) = (0, 0, big(0u8));
        for (amount, share) in parts {
            let (part, next) = share_with_carry(amount, Bps(share), carry)?;
            prop_assert!(part <= amount);
            (paid, carry, exact) = (paid + part, next, exact + big(amount) * share);
        }
        prop_assert_eq!(big(paid), exact / 10_000u16);
    }
}

#[test]
fn eight_gpus_for_a_day_and_a_half_in_usdc() {
    let rates = FeeRates { payment: DEFAULT_PAYMENT_FEE, ..FeeRates::default() };
    let bill = rates.quote(MicroUsd(8 * 2_490_000), 36 * 3_600, TokenPrice::dollar(6)).unwrap();
    assert_eq!((bill.cost, bill.fees(), bill.total()), (717_120_000, Ok(14_342_400), Ok(731_462_400)));
}
