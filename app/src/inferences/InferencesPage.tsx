import { readList, type Row } from "../api/read";
import { count } from "../format/units";
import { ClusterLink, ShortAddress, TransactionLink } from "../ui/Address";
import { ButtonLink } from "../ui/Button";
import { Card } from "../ui/Card";
import { FilterBar, TextFilter } from "../ui/FilterBar";
import { KnownParameters } from "../ui/KnownParameters";
import { NoRows } from "../ui/NoRows";
import { Page } from "../ui/Page";
import { PagedList } from "../ui/PagedList";
import { type Column, Table } from "../ui/Table";
import { RelativeTime } from "../ui/RelativeTime";
import { useFilters } from "../ui/useFilters";
import { Lookup } from "./Lookup";

const FILTERS = ["cluster", "device"] as const;

const COLUMNS: Column<Row<"/v1/inferences">>[] = [
  { heading: "Merkle root", cell: ({ root }) => <ShortAddress value={root} /> },
  { heading: "Cluster", cell: ({ cluster }) => <ClusterLink address={cluster} /> },
  { heading: "Device", cell: ({ device }) => <ShortAddress value={device} href={`/devices/${device}`} /> },
  { heading: "Transaction", cell: ({ signature }) => <TransactionLink signature={signature} /> },
  { heading: "Inferences", numeric: true, cell: (batch) => count(batch.count) },
  { heading: "Anchored", numeric: true, cell: ({ anchored_at }) => <RelativeTime at={anchored_at} /> },
  {
    heading: "Actions",
    actions: true,
    cell: ({ id, listed }) =>
      listed ? (
        <ButtonLink small href={`/inferences/batches/${id}`}>
          Receipts
        </ButtonLink>
      ) : (
        <span className="note">Receipts not uploaded</span>
      ),
  },
];

export function InferencesPage() {
  const state = useFilters(FILTERS);
  return (
    <Page
      title="Inferences"
      lead="A worker signs a receipt for each request that it serves, and anchors their Merkle root on chain."
    >
      <Lookup />
      <Card title="Anchored batches" note="The counts are as workers report them.">
        <FilterBar {...state}>
          <TextFilter label="Cluster" placeholder="Any address" {...state.bind("cluster")} />
          <TextFilter label="Device" placeholder="Any address" {...state.bind("device")} />
        </FilterBar>
        <KnownParameters names={FILTERS}>
          <PagedList
            what="batches"
            query={(cursor) => readList("/v1/inferences", { ...state.filters, cursor })}
            empty={
              <NoRows what="batches" isFiltered={state.isFiltered}>
                A batch is anchored at the checkpoint after a job's endpoint is called.
              </NoRows>
            }
          >
            {(rows) => <Table label="Batches" columns={COLUMNS} rows={rows} rowKey={({ id }) => id} />}
          </PagedList>
        </KnownParameters>
      </Card>
    </Page>
  );
}
