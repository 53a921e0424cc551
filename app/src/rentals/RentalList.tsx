import { Link } from "wouter";
import { clusters, type Schemas } from "../api/queries";
import { plural } from "../format/units";
import { ShortAddress } from "../ui/Address";
import { Amount } from "../ui/Amount";
import { Notice } from "../ui/Notice";
import { PagedList } from "../ui/PagedList";
import { type Column, Noted, Table } from "../ui/Table";
import { Time } from "../ui/Time";
import { RentalState } from "./RentalState";

type RentalColumn = Column<Schemas["Cluster"]>;

function amountColumn(heading: string, field: "deposit" | "paid" | "fees" | "refund"): RentalColumn {
  return {
    heading,
    numeric: true,
    cell: (rental) => <Amount value={rental[field]} symbol={rental.symbol} />,
  };
}

const COLUMNS: RentalColumn[] = [
  {
    heading: "Rental",
    cell: ({ address, opened_at }) => (
      <Noted note={<Time at={opened_at} />}>
        <Link href={`/rentals/${address}`}>
          <ShortAddress value={address} />
        </Link>
      </Noted>
    ),
  },
  { heading: "State", cell: (rental) => <RentalState {...rental} /> },
  { heading: "Booked", cell: ({ nodes, hours }) => `${plural(nodes, "node")}, ${plural(hours, "hour")}` },
  amountColumn("Deposit", "deposit"),
  amountColumn("Paid", "paid"),
  amountColumn("Fees", "fees"),
  amountColumn("Refund", "refund"),
];

/** Every rental, or those that have leased one device. */
export function RentalList({ device }: { device?: string }) {
  return (
    <PagedList
      what="rentals"
      query={(cursor) => clusters(cursor, device)}
      list={(reply) => reply}
      empty={<Notice title="No rentals yet">A rental appears here once its escrow is funded.</Notice>}
    >
      {(rows) => <Table label="Rentals" columns={COLUMNS} rows={rows} rowKey={(row) => row.address} />}
    </PagedList>
  );
}
