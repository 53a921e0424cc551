import { readList, type Row } from "../api/read";
import { EventList } from "../events/EventList";
import { basisPoints } from "../format/decimal";
import { ShortAddress } from "../ui/Address";
import { Amount } from "../ui/Amount";
import { Card } from "../ui/Card";
import { Notice } from "../ui/Notice";
import { PagedList } from "../ui/PagedList";
import { type Column, Table } from "../ui/Table";
import { RelativeTime } from "../ui/RelativeTime";

const KINDS = {
  fees: { title: "Fees", isForSale: true, fate: "Sold for $IO, which burns", section: "" },
  earnings: {
    title: "A supplier's earnings",
    isForSale: true,
    fate: "Sold for $IO, paid to",
    section: "wallets",
  },
  rent: { title: "Stakers' rent", isForSale: false, fate: "Kept for the stakers of", section: "devices" },
  collected: { title: "A staker's rent", isForSale: false, fate: "Kept for", section: "wallets" },
};

const COLUMNS: Column<Row<"/v1/desk">>[] = [
  { heading: "Lot", cell: ({ kind }) => KINDS[kind].title },
  {
    heading: "It is",
    cell: ({ kind, subject }) => (
      <>
        {KINDS[kind].fate}{" "}
        {kind !== "fees" && subject && (
          <ShortAddress value={subject} href={`/${KINDS[kind].section}/${subject}`} />
        )}
      </>
    ),
  },
  {
    heading: "Amount",
    numeric: true,
    cell: ({ amount, symbol }) => <Amount value={amount} symbol={symbol} />,
  },
  {
    heading: "Discount",
    numeric: true,
    cell: ({ kind, discount_bps }) => (KINDS[kind].isForSale ? basisPoints(discount_bps) : "Not for sale"),
  },
  { heading: "Placed", numeric: true, cell: ({ waiting_since }) => <RelativeTime at={waiting_since} /> },
];

export function Desk() {
  const note = (
    <>
      Anyone may buy fees and earnings with $IO by <code>ionet desk buy</code>, at the Pyth price less a
      discount that grows with waiting. Rent is its stakers’ to collect.
    </>
  );
  return (
    <>
      <Card title="Waiting at the desk" note={note}>
        <PagedList
          what="lots"
          parameter="lots_cursor"
          query={(cursor) => readList("/v1/desk", { cursor })}
          empty={
            <Notice title="The desk is empty">
              Lots arrive when a cluster paid in another token is settled.
            </Notice>
          }
        >
          {(lots) => <Table label="Lots" columns={COLUMNS} rows={lots} rowKey={({ address }) => address} />}
        </PagedList>
      </Card>
      <Card title="At the desk lately">
        <EventList filters={{ name: ["LotChanged"] }} />
      </Card>
    </>
  );
}
