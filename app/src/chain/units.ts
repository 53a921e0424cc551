// Between base units and what people type and read.

import { DOLLAR_DECIMALS, dollars, fromUnits, grouped } from "../format/decimal";

const U64_MAX = 2n ** 64n - 1n;
const LONGEST = 40;

/** What a field holds, or why it cannot be used. */
export type Parsed<T> = { value: T; error?: undefined } | { value?: undefined; error: string };

export function parseUnits(text: string, decimals: number): Parsed<bigint> {
  const given = text.trim();
  if (given === "") return { error: "Enter an amount." };
  // "1,500" is a thousand times as much in some countries as in others.
  if (given.includes(",")) return { error: "Use a point for decimals, and no commas." };
  if (given.length > LONGEST) return { error: "That is too long for an amount." };
  const [, whole = "", fraction = ""] = /^(\d*)(?:\.(\d*))?$/.exec(given) ?? [];
  if (whole + fraction === "") return { error: "Enter a number, like 12.5." };
  const places = fraction.replace(/0+$/, "");
  if (places.length > decimals) {
    return { error: decimals === 0 ? "Enter a whole number." : `Use at most ${decimals} decimals.` };
  }
  const value = BigInt(`0${whole}${places.padEnd(decimals, "0")}`);
  return value > U64_MAX ? { error: "That amount is too large." } : { value };
}

export function parsePositive(text: string, decimals: number): Parsed<bigint> {
  const parsed = parseUnits(text, decimals);
  return parsed.value === 0n ? { error: "Enter more than zero." } : parsed;
}

/** In millionths of a dollar. */
export function parsePrice(text: string): Parsed<bigint> {
  return parsePositive(text.trim().replace(/^\$/, ""), DOLLAR_DECIMALS);
}

export function parseCount(text: string, least: number, most: number): Parsed<number> {
  const { value } = parseUnits(text, 0);
  return value !== undefined && value >= least && value <= most
    ? { value: toCount(value) }
    : { error: `Enter a whole number from ${least} to ${most.toLocaleString("en-US")}.` };
}

/** In basis points. */
export function parsePercent(text: string): Parsed<number> {
  const { value, error } = parseUnits(text.trim().replace(/%$/, ""), 2);
  if (value === undefined) return { error };
  return value > 10_000n ? { error: "That is more than 100%." } : { value: toCount(value) };
}

/** For seconds and counts. An amount never goes through here. */
export function toCount(value: bigint): number {
  return parseInt(value.toString(), 10);
}

/** As a person would type it: "12.5". */
export function typed(units: bigint, decimals: number): string {
  return grouped(fromUnits(units, decimals)).replaceAll(",", "");
}

/** "1,250.5 IO" */
export function inWords(units: bigint, token: { decimals: number; symbol: string }): string {
  return `${grouped(fromUnits(units, token.decimals))} ${token.symbol}`;
}

export const inDollars = (millionths: bigint) => dollars(fromUnits(millionths, DOLLAR_DECIMALS));
