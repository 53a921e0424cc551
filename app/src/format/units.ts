// Counts, rates and times. Token amounts are in decimal.ts.

export function count(value: number): string {
  return value.toLocaleString("en-US");
}

export function plural(value: number, noun: string): string {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

const PREFIXES = ["", "k", "M", "G", "T", "P", "E"];

/** Three significant digits and an SI prefix: `rate(12_340_000_000, "B/s")` is "12.3 GB/s". */
export function rate(perSecond: number, unit: string): string {
  let [value, step] = [perSecond, 0];
  while (value >= 999.5 && step < PREFIXES.length - 1) [value, step] = [value / 1000, step + 1];
  return `${value.toLocaleString("en-US", { maximumSignificantDigits: 3 })} ${PREFIXES[step]}${unit}`;
}

/** To the second, because billing is. */
export function duration(seconds: number): string {
  const parts: [number, string][] = [
    [Math.floor(seconds / 3600), "h"],
    [Math.floor((seconds % 3600) / 60), "min"],
    [seconds % 60, "s"],
  ];
  const shown = parts.filter(([value]) => value > 0).map(([value, unit]) => `${count(value)} ${unit}`);
  return shown.join(" ") || "0 s";
}

/** Never relative to now: a local chain's clock runs hours ahead of the browser's. */
export function moment(unixSeconds: number): string {
  const iso = new Date(unixSeconds * 1000).toISOString();
  return `${iso.slice(0, 10)} ${iso.slice(11, 16)} UTC`;
}
