import { Link } from "wouter";
import { epochs, type Schemas } from "../api/queries";
import { count } from "../format/units";
import { Amount } from "../ui/Amount";
import { Card } from "../ui/Card";
import { Notice } from "../ui/Notice";
import { Page } from "../ui/Page";
import { PagedList } from "../ui/PagedList";
import { type Column, Noted, Table } from "../ui/Table";
import { Time } from "../ui/Time";
import { EpochState } from "./EpochState";

function tally(verdicts: Schemas["Verdicts"]): string {
  const seen = Object.entries(verdicts).filter(([, devices]) => devices > 0);
  return seen.map(([verdict, devices]) => `${count(devices)} ${verdict}`).join(" · ") || "No devices";
}

const COLUMNS: Column<Schemas["Epoch"]>[] = [
  {
    heading: "Epoch",
    cell: ({ hour, starts_at }) => (
      <Noted note={<Time at={starts_at} />}>
        <Link href={`/epochs/${hour}`}>Hour {count(hour)}</Link>
      </Noted>
    ),
  },
  { heading: "Root", cell: ({ state }) => <EpochState state={state} /> },
  { heading: "Verdicts", cell: ({ verdicts }) => (verdicts ? tally(verdicts) : "File not indexed") },
  { heading: "Awarded", numeric: true, cell: ({ awarded }) => <Amount value={awarded} symbol="IO" /> },
  {
    heading: "Schedule allowed",
    numeric: true,
    cell: ({ emission }) => <Amount value={emission} symbol="IO" />,
  },
];

export function EpochsPage() {
  return (
    <Page
      title="Epochs"
      lead="Each hour the oracles test the devices and put the verdicts and rewards on chain."
    >
      <Card title="All epochs" note="Newest first">
        <PagedList
          what="epochs"
          query={epochs}
          list={(reply) => reply}
          empty={<Notice title="No epochs yet">The first one is posted when the first hour ends.</Notice>}
        >
          {(rows) => <Table label="Epochs" columns={COLUMNS} rows={rows} rowKey={(row) => row.signature} />}
        </PagedList>
      </Card>
    </Page>
  );
}
