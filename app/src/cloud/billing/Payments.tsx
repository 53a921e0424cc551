import { useQuery } from "@tanstack/react-query";
import { useEffect } from "react";
import { cache } from "../../api/cache";
import { dollars, isZero } from "../../format/decimal";
import { Badge } from "../../ui/Badge";
import { Banner } from "../../ui/Banner";
import { Card } from "../../ui/Card";
import { Loaded } from "../../ui/Loaded";
import { NoRows } from "../../ui/NoRows";
import { type Column, Noted } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { accountQuery } from "../api/account";
import { api, type Schemas } from "../api/client";
import { read } from "../api/read";
import { Dollars } from "../parts/Dollars";
import { LongTable } from "../parts/LongTable";
import { Refund } from "./Refund";

const AWAITING_MS = 1_000;
const BADGES = {
  open: <Badge tone="warning">Not paid yet</Badge>,
  paid: <Badge tone="good">Paid</Badge>,
  expired: <Badge tone="neutral">Never paid</Badge>,
};

const paymentsQuery = read(["payments"], () => api.GET("/v1/payments"));

const COLUMNS: Column<Schemas["Payment"]>[] = [
  { heading: "Begun", cell: ({ created_at }) => <Time at={created_at} /> },
  {
    heading: "State",
    cell: ({ state, disputed }) => (
      <Noted note={!isZero(disputed) && `${dollars(disputed)} is disputed`}>{BADGES[state]}</Noted>
    ),
  },
  { heading: "Amount", numeric: true, cell: ({ amount }) => <Dollars value={amount} /> },
  { heading: "Refunded", numeric: true, cell: ({ refunded }) => <Dollars value={refunded} /> },
  { heading: "Actions", actions: true, cell: (payment) => <Refund payment={payment} /> },
];

export function Payments() {
  const payments = useQuery(paymentsQuery);
  const empty = <NoRows what="card payments">An admin can add credit by card.</NoRows>;
  return (
    <Card>
      <Loaded query={payments} what="the payments">
        {({ items }) => (
          <LongTable
            label="Card payments"
            columns={COLUMNS}
            rows={items}
            rowKey={({ id }) => id}
            empty={empty}
          />
        )}
      </Loaded>
    </Card>
  );
}

/** What became of the payment that Stripe has sent the reader back from. The URL alone proves nothing. */
export function PaymentNews({ id }: { id: string }) {
  const among = (list?: Schemas["List_Payment"]) => list?.items.find((payment) => payment.id === id);
  const { data } = useQuery({
    ...paymentsQuery,
    refetchInterval: ({ state }) => among(state.data)?.state === "open" && AWAITING_MS,
  });
  const payment = among(data);
  const isPaid = payment?.state === "paid";
  useEffect(() => {
    if (isPaid) void cache.invalidateQueries({ queryKey: accountQuery.queryKey });
  }, [isPaid]);

  if (!payment) return null;
  const amount = dollars(payment.amount);
  if (isPaid) return <Banner tone="good">Your payment of {amount} was added to the credit.</Banner>;
  if (payment.state === "expired")
    return <Banner tone="warning">The payment of {amount} was never finished.</Banner>;
  return (
    <Banner tone="active">
      Waiting for Stripe to confirm your payment of {amount}. You need not keep this page open.
    </Banner>
  );
}
