// Amounts arrive as decimal strings with up to 20 digits, more than a float holds.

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

function fromUnits(units: bigint, places: number): string {
  const digits = units.toString().padStart(places + 1, "0");
  return places === 0 ? digits : `${digits.slice(0, -places)}.${digits.slice(-places)}`;
}

/** Grouped for reading and never rounded. `fraction` includes its point, or is empty. */
export function displayParts(amount: string, leastPlaces = 0): { whole: string; fraction: string } {
  const { whole, fraction } = split(amount);
  const kept = fraction.replace(/0+$/, "").padEnd(leastPlaces, "0");
  return { whole: BigInt(whole).toLocaleString("en-US"), fraction: kept && `.${kept}` };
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
