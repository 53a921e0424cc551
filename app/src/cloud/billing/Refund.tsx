import { useState } from "react";
import { compare, dollars, isZero, remainder, truncate } from "../../format/decimal";
import { TextField } from "../../ui/Field";
import { useAccount } from "../api/account";
import { api, type Schemas } from "../api/client";
import { Action } from "../parts/Action";
import { parseDollars } from "../parts/fields";

export function Refund({
  payment: { id, state, amount, refunded, disputed },
}: {
  payment: Schemas["Payment"];
}) {
  const { credit, isAdmin } = useAccount();
  const [wanted, setWanted] = useState("");
  if (!isAdmin || state !== "paid" || credit.startsWith("-")) return null;
  const left = remainder(amount, [refunded, disputed]);
  const most = truncate(compare(left, credit) < 0 ? left : credit, 2);
  if (isZero(most)) return null;
  return (
    <Action
      label="Refund"
      subject={`the payment of ${dollars(amount)}`}
      title="Refund to the card"
      confirm="Refund it"
      fields={{ amount: parseDollars(wanted) }}
      send={(body, headers) =>
        api.POST("/v1/payments/{id}/refund", { params: { path: { id } }, body, headers })
      }
      onDone={() => setWanted("")}
    >
      {(errorOf) => (
        <>
          <p>
            The amount leaves the team’s credit at once, and goes back to the card that paid. A running job
            stops if too little is left for its next hour.
          </p>
          <TextField
            label="Amount to refund"
            inputMode="decimal"
            suffix="USD"
            hint={`Up to ${dollars(most)}.`}
            value={wanted}
            onChange={setWanted}
            error={errorOf("amount")}
          />
        </>
      )}
    </Action>
  );
}
