import { useChainTime } from "../api/queries";
import { moment, relative } from "../format/units";
import { iso } from "./Time";

/** "5 min ago" or "in 13 d", by the chain's clock. */
export function RelativeTime({ at }: { at: number }) {
  const now = useChainTime();
  return (
    <time dateTime={iso(at)} title={moment(at)}>
      {now === undefined ? moment(at) : relative(at, now)}
    </time>
  );
}
