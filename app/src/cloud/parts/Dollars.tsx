import { dollars, isZero, truncate } from "../../format/decimal";

/** Credit can be below zero. `toCents` rounds toward zero, unless that would leave nothing. */
export function Dollars({ value, toCents }: { value: string; toCents?: boolean }) {
  const size = value.replace(/^-/, "");
  const sign = size === value ? "" : "−";
  const cents = truncate(size, 2);
  return (
    <data className="amount" value={value} title={toCents ? sign + dollars(size) : undefined}>
      {sign + dollars(toCents && !isZero(cents) ? cents : size)}
    </data>
  );
}
