import { type Parameters, readList, type Schemas } from "../api/read";
import { plural } from "../format/units";
import { ClusterLink, WalletLink } from "../ui/Address";
import { Amount } from "../ui/Amount";
import { NoRows } from "../ui/NoRows";
import { PagedList } from "../ui/PagedList";
import { type Column, Noted, Table } from "../ui/Table";
import { RelativeTime } from "../ui/RelativeTime";
import { RentalState } from "./RentalState";

const money = (heading: string, field: "deposit" | "accrued" | "refund"): Column<Schemas["Cluster"]> => ({
  heading,
  numeric: true,
  cell: (cluster) => <Amount value={cluster[field]} symbol={cluster.symbol} places={2} />,
});

const COLUMNS: Column<Schemas["Cluster"]>[] = [
  {
    heading: "Cluster",
    cell: ({ address, nodes, hours }) => (
      <Noted note={`${plural(nodes, "node")} · ${plural(hours, "hour")}`}>
        <ClusterLink address={address} />
      </Noted>
    ),
  },
  { heading: "State", wide: true, cell: (cluster) => <RentalState {...cluster} /> },
  { heading: "Renter", cell: ({ renter }) => <WalletLink address={renter} /> },
  money("Deposit", "deposit"),
  money("Charged", "accrued"),
  money("Refunded", "refund"),
  { heading: "Opened", numeric: true, cell: ({ opened_at }) => <RelativeTime at={opened_at} /> },
];

export function ClusterList({
  filters,
  isFiltered,
}: {
  filters: Parameters<"/v1/clusters">;
  isFiltered?: boolean;
}) {
  return (
    <PagedList
      what="clusters"
      query={(cursor) => readList("/v1/clusters", { ...filters, cursor })}
      empty={
        <NoRows what="clusters" isFiltered={isFiltered}>
          One appears as soon as its renter funds it.
        </NoRows>
      }
    >
      {(rows) => <Table label="Clusters" columns={COLUMNS} rows={rows} rowKey={({ address }) => address} />}
    </PagedList>
  );
}
