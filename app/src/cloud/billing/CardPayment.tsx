import { useState } from "react";
import { Button } from "../../ui/Button";
import { Card } from "../../ui/Card";
import { TextField } from "../../ui/Field";
import { useForm } from "../../wallet/useForm";
import { api, type Schemas } from "../api/client";
import { useWrite } from "../api/useWrite";
import { Failure } from "../parts/Failure";
import { parseDollars } from "../parts/fields";

export function CardPayment() {
  const [amount, setAmount] = useState("25");
  const form = useForm({ amount: parseDollars(amount) });
  const pay = useWrite(
    (body: Schemas["Amount"], headers) => api.POST("/v1/payments", { body, headers }),
    ({ checkout_url }) => {
      if (!checkout_url) throw new Error("Stripe gave no page to pay on. Reload this page, and try again.");
      location.assign(checkout_url);
    },
  );
  return (
    <Card
      title="Add credit by card"
      note="You pay on Stripe’s own page, so your card’s number never reaches this cloud."
    >
      <form className="stack" noValidate onSubmit={form.onSubmit(pay.mutate)}>
        <TextField
          label="Amount"
          inputMode="decimal"
          suffix="USD"
          hint="From $5. What you do not spend can go back to the card."
          value={amount}
          onChange={setAmount}
          error={form.errorOf("amount")}
        />
        <Failure error={pay.error} />
        <div className="row">
          <Button variant="primary" type="submit" busy={pay.isPending}>
            Pay by card
          </Button>
        </div>
      </form>
    </Card>
  );
}
