import { displayParts } from "../format/decimal";

/** A token amount with every digit. The fraction is set lighter, so that sizes compare at a glance. */
export function Amount({ value, symbol }: { value: string; symbol?: string }) {
  const { whole, fraction } = displayParts(value);
  return (
    <data className="amount" value={value}>
      {whole}
      {fraction && <span className={whole === "0" ? undefined : "amount-fraction"}>{fraction}</span>}
      {symbol && <span className="amount-symbol"> {symbol}</span>}
    </data>
  );
}
