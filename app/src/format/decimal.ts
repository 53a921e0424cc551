// Amounts arrive as decimal strings with up to 20 digits, more than a float holds.

export const DOLLAR_DECIMALS = 6;

const DECIMAL = /^(\d+)(?:\.(\d+))?$/;

function split(amount: string): { whole: string; fraction: string } {
  const [, whole, fraction = ""] = DECIMAL.exec(amount) ?? [];
  if (whole === undefined) throw new Error(`"${amount}" is not an amount`);
  return { whole, fraction };
}

/** The amounts as integers in the finest unit that any of them uses. */
function inCommonUnit(amounts: string[]): { units: bigint[]; places: number } {
  const parts = amounts.map(split);
  const places = Math.max(0, ...parts.map(({ fraction }) => fraction.length));
  return { units: parts.map(({ whole, fraction }) => BigInt(whole + fraction.padEnd(places, "0"))), places };
}

/** Base units as a decimal string: `fromUnits(150n, 2)` is "1.50". */
export function fromUnits(units: bigint, places: number): string {
  const digits = units.toString().padStart(places + 1, "0");
  return places === 0 ? digits : `${digits.slice(0, -places)}.${digits.slice(-places)}`;
}

/** Refuses an amount finer than the token, since dropping a digit would change it. */
export function toUnits(amount: string, places: number): bigint {
  const { whole, fraction } = split(amount);
  const kept = fraction.replace(/0+$/, "");
  if (kept.length > places) throw new Error(`"${amount}" has more than ${places} decimals`);
  return BigInt(whole + kept.padEnd(places, "0"));
}

/** Rounded down to `places` decimals. */
export function truncate(amount: string, places: number): string {
  const { whole, fraction } = split(amount);
  return places > 0 && fraction ? `${whole}.${fraction.slice(0, places)}` : whole;
}

export function times(amount: string, factor: number): string {
  const { units, places } = inCommonUnit([amount]);
  return fromUnits((units[0] ?? 0n) * BigInt(factor), places);
}

/** Grouped for reading and never rounded. `fraction` includes its point, or is empty. */
export function displayParts(amount: string, leastPlaces = 0): { whole: string; fraction: string } {
  const { whole, fraction } = split(amount);
  const kept = fraction.replace(/0+$/, "").padEnd(leastPlaces, "0");
  return { whole: BigInt(whole).toLocaleString("en-US"), fraction: kept && `.${kept}` };
}

export function grouped(amount: string): string {
  const { whole, fraction } = displayParts(amount);
  return whole + fraction;
}

const SCALES = ["", "K", "M", "B", "T"];

/** Four significant digits at most, rounded down: "1.234M". For headlines and axes. */
export function compact(amount: string): string {
  const { whole, fraction } = split(amount);
  const digits = BigInt(whole).toString();
  if (digits.length <= 4) {
    const zeros = digits === "0" ? fraction.search(/[1-9]|$/) + 1 : 0;
    return grouped(truncate(amount, 4 - digits.length + zeros));
  }
  const scale = Math.min(Math.floor((digits.length - 1) / 3), SCALES.length - 1);
  const places = Math.max(0, 4 - (digits.length - scale * 3));
  return grouped(truncate(fromUnits(BigInt(digits), scale * 3), places)) + SCALES[scale];
}

export function dollars(amount: string): string {
  const { whole, fraction } = displayParts(amount, 2);
  return `$${whole}${fraction}`;
}

export function isZero(amount: string): boolean {
  return compare(amount, "0") === 0;
}

export function compare(left: string, right: string): -1 | 0 | 1 {
  const [a = 0n, b = 0n] = inCommonUnit([left, right]).units;
  return a < b ? -1 : a > b ? 1 : 0;
}

export function sum(amounts: string[]): string {
  const { units, places } = inCommonUnit(amounts);
  return fromUnits(
    units.reduce((total, next) => total + next, 0n),
    places,
  );
}

/** What is left of `total` after `parts`, and 0 if they exceed it. */
export function remainder(total: string, parts: string[]): string {
  const { units, places } = inCommonUnit([total, sum(parts)]);
  const [all = 0n, used = 0n] = units;
  return fromUnits(all > used ? all - used : 0n, places);
}

/** Rounded down to a tenth, so that "100%" means all of it. Any part of nothing is "0%". */
export function percent(part: string, total: string): string {
  const [some = 0n, all = 0n] = inCommonUnit([part, total]).units;
  if (some === 0n || all === 0n) return "0%";
  const tenths = (some * 1000n) / all;
  return tenths === 0n ? "<0.1%" : `${fromUnits(tenths, 1).replace(/\.0$/, "")}%`;
}

export function basisPoints(bps: number): string {
  return `${grouped(fromUnits(BigInt(bps), 2))}%`;
}

/** A percentage from the API, which may be below zero, rounded toward zero. */
export function percentage(value: string, places = 2): string {
  const size = value.replace(/^-/, "");
  return `${size === value ? "" : "−"}${grouped(truncate(size, places))}%`;
}
