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

/** The two largest units: "13 d 4 h". */
export function roughDuration(seconds: number): string {
  if (seconds < 3600) return duration(seconds < 60 ? seconds : seconds - (seconds % 60));
  if (seconds < 86_400) return duration(seconds - (seconds % 60));
  const hours = Math.floor((seconds % 86_400) / 3600);
  return `${count(Math.floor(seconds / 86_400))} d${hours > 0 ? ` ${hours} h` : ""}`;
}

/** `now` must be the chain's time: a local chain's clock runs hours ahead of the browser's. */
export function relative(at: number, now: number): string {
  const apart = Math.abs(now - at);
  if (apart < 10) return "just now";
  const span = roughDuration(apart).split(" ").slice(0, 2).join(" ");
  return at < now ? `${span} ago` : `in ${span}`;
}

export const size = (bytes: number) => rate(bytes, "B");

export function memory(mib: number): string {
  return mib < 1024 ? `${mib} MiB` : `${count(Math.round(mib / 1024))} GiB`;
}

export const NO_COUNTRY = "ZZ";
const REGIONS = new Intl.DisplayNames("en", { type: "region" });

/** Owners may register any two characters, which `Intl` would throw at. */
export function countryName(code: string): string {
  if (code === NO_COUNTRY) return "No place given";
  return (/^[A-Z]{2}$/.test(code) && REGIONS.of(code)) || code;
}

/** `host_lost` and `StakeChanged` as "Host lost" and "Stake changed". */
export function sentenceCase(name: string): string {
  const words = name.replace(/_|(?<=[a-z])(?=[A-Z])/g, " ").toLowerCase();
  return words.charAt(0).toUpperCase() + words.slice(1);
}

export function moment(unixSeconds: number): string {
  const iso = new Date(unixSeconds * 1000).toISOString();
  return `${iso.slice(0, 10)} ${iso.slice(11, 16)} UTC`;
}
