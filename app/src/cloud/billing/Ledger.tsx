import { Link } from "wouter";
import { ShortAddress } from "../../ui/Address";
import { Card } from "../../ui/Card";
import { NoRows } from "../../ui/NoRows";
import { PagedList } from "../../ui/PagedList";
import { type Column, Table } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { api, type Schemas } from "../api/client";
import { PAGE_SIZE, read } from "../api/read";
import { Dollars } from "../parts/Dollars";
import { ExternalLink } from "../parts/ExternalLink";

type Entry = Schemas["LedgerEntry"];

function describe({ kind, to }: Entry): string {
  const isReversed = to === "credit";
  return {
    grant: "Credit from the operator",
    transfer: "Tokens received",
    card: "Card payment",
    refund: isReversed ? "Failed refund, back in credit" : "Refund to the card",
    dispute: isReversed ? "Dispute won, back in credit" : "Disputed card payment",
    hold: "Held for a job",
    release: "Unused, back in credit",
    charge: "Charged from what was held",
  }[kind];
}

function reference({ kind, job, reference }: Entry) {
  if (job) return <Link href={`/jobs/${job}`}>{job}</Link>;
  return kind === "transfer" ? <ShortAddress value={reference} /> : reference;
}

const COLUMNS: Column<Entry>[] = [
  { heading: "Entry", cell: describe },
  { heading: "Time", cell: ({ created_at }) => <Time at={created_at} /> },
  { heading: "Amount", numeric: true, cell: ({ amount }) => <Dollars value={amount} /> },
  { heading: "For", wide: true, cell: reference },
  {
    heading: "Receipt",
    cell: ({ receipt_url }) => receipt_url && <ExternalLink href={receipt_url}>In the explorer</ExternalLink>,
  },
];

function page(cursor?: string) {
  return read(["ledger", cursor], () =>
    api.GET("/v1/ledger", { params: { query: { cursor, limit: PAGE_SIZE } } }),
  );
}

export function Ledger() {
  return (
    <Card>
      <PagedList
        what="entries"
        query={page}
        empty={<NoRows what="entries">Every move of the team’s money is listed here.</NoRows>}
      >
        {(entries) => (
          <Table label="Ledger" columns={COLUMNS} rows={entries} rowKey={({ number }) => number} />
        )}
      </PagedList>
    </Card>
  );
}
