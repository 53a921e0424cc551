import { moment } from "../format/units";

/** A time by the chain's clock. */
export function Time({ at }: { at: number }) {
  return <time dateTime={new Date(at * 1000).toISOString()}>{moment(at)}</time>;
}
