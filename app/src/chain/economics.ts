// The parts of crates/economics that a page needs before it can ask the chain. The test vectors hold it to them.

import { DOLLAR_DECIMALS } from "../format/decimal";
import type { Fees, Lease, Listing, ListingTerms, Lot, Quote } from "../generated/programs/market";
import type { ClassTerms, DeviceStake, Params, Position, StakersShare } from "../generated/programs/staking";

export const HOUR = 3600;
export const DAY = 24 * HOUR;
export const SOL_DECIMALS = 9;
/** Twelve months, leap day included. */
export const MAX_BOOKING_HOURS = 366 * 24;
/** A listing's end date when it has none. */
export const FOR_EVER = 2n ** 63n - 1n;

const WHOLE_BPS = 10_000n;
const MULTIPLIER_ONE = 1_000;
/** The most of a listed discount that applies. */
const MAX_DISCOUNT_BPS = 5_000;
const DEFAULT_FUNDING_LIMIT = 7 * DAY;
const PER_SHARE_SCALE = 10n ** 27n;

const ceiling = (dividend: bigint, divisor: bigint) => (dividend + divisor - 1n) / divisor;

export function bpsFloor(amount: bigint, bps: number): bigint {
  return (amount * BigInt(bps)) / WHOLE_BPS;
}

/** The best discount for a commitment of so many hours. */
export function discountBps(terms: ListingTerms, committedHours: number): number {
  const earned = terms.discounts.filter((tier) => tier.hours <= committedHours);
  return Math.min(MAX_DISCOUNT_BPS, Math.max(0, ...earned.map((tier) => tier.bps)));
}

/** A processor-hour under that commitment, in millionths of a dollar. */
export function discountedPrice(terms: ListingTerms, committedHours: number): bigint {
  return bpsFloor(terms.price, 10_000 - discountBps(terms, committedHours));
}

/** The price of the second that follows `served` seconds, in millionths of a dollar an hour. */
export function hourlyAt({ terms, extension, status: { funding } }: Lease, served: number): bigint {
  const isInExtension = extension.seconds > 0 && served >= funding.earlierSeconds + funding.seconds;
  return isInExtension ? extension.hourly : terms.hourly;
}

/** The most that a listing sells at a time. A dollar, any token but $IO within 2% of one, has no limit. */
export function fundableSeconds(listing: Listing, params: Params, isIo: boolean, price: Quote): number {
  const dollar = 10n ** BigInt(price.places);
  const gap = price.mantissa > dollar ? price.mantissa - dollar : dollar - price.mantissa;
  if (!isIo && gap * 50n <= dollar) return Infinity;
  return Math.max(listing.fundingLimit, params.fundingLimit || DEFAULT_FUNDING_LIMIT);
}

export interface Bill {
  cost: bigint;
  fees: bigint;
  total: bigint;
}

/** In a token's base units, for `hourly` millionths of a dollar an hour. */
export function billFloor(hourly: bigint, hours: number, price: Quote, fees: Fees): Bill {
  const scale = 10n ** BigInt(price.places + price.decimals);
  const cost = (hourly * BigInt(hours) * scale) / (10n ** BigInt(DOLLAR_DECIMALS) * price.mantissa);
  const added = bpsFloor(cost, fees.paymentBps + fees.reservationBps);
  return { cost, fees: added, total: cost + added };
}

/** Each lease's fee is rounded on its running total, which can take one base unit more. */
export function extensionDeposit(
  hourlyBudget: bigint,
  hours: number,
  leases: number,
  price: Quote,
  fees: Fees,
): bigint {
  return billFloor(hourlyBudget, hours, price, fees).total + BigInt(leases);
}

/** What a device's owner must stake. */
export function requiredStake(params: Params, terms: ClassTerms, processors: number): bigint {
  const weight = BigInt(Math.max(terms.multiplier, MULTIPLIER_ONE) * processors);
  return ceiling(params.stakePerProcessor * weight, BigInt(MULTIPLIER_ONE));
}

/** The stake that earns. Nothing adds to `unvested`, but a stored device may still hold some. */
export function activeStake(stake: DeviceStake, now: bigint): bigint {
  if (now <= stake.vestedAt) return stake.active;
  const [elapsed, span] = [now - stake.vestedAt, stake.vestsBy - stake.vestedAt];
  return stake.active + (elapsed < span ? (stake.unvested * elapsed) / span : stake.unvested);
}

export function valueFloor(shares: bigint, tokens: bigint, allShares: bigint): bigint {
  return shares === 0n ? 0n : (shares * tokens) / allShares;
}

/** What a position has yet to collect from a rent lot. One that was never divided is the present stakers'. */
export function rentDue(lot: Lot, { holding, collected }: Position, stake: DeviceStake): bigint {
  if (holding.shares === 0n) return 0n;
  const perShare =
    lot.number === 0
      ? (lot.amount * PER_SHARE_SCALE) / stake.activeShares
      : lot.perShare - (collected[lot.number - 1] ?? 0n);
  return (perShare * holding.shares) / PER_SHARE_SCALE;
}

/** What counts towards the owner's minimum. */
export function ownerStake(stake: DeviceStake, now: bigint): bigint {
  const { ownerShares, activeShares } = stake;
  return ownerShares === 0n ? 0n : ceiling(ownerShares * activeStake(stake, now), activeShares);
}

export function shareBps(share: StakersShare, now: bigint): number {
  return now >= share.nextAt ? share.nextBps : share.bps;
}
