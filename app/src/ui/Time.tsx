import { moment } from "../format/units";

export const iso = (at: number) => new Date(at * 1000).toISOString();

/** The last second of the year 9999. Strangers choose some times, and `Date` throws at far later ones. */
const LAST_SECOND = 253_402_300_799;

/** A Unix time, in UTC. */
export function Time({ at }: { at: number }) {
  if (at < 0 || at > LAST_SECOND) return <>Unix time {at}</>;
  return <time dateTime={iso(at)}>{moment(at)}</time>;
}
