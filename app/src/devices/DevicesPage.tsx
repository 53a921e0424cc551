import { devices, type Schemas } from "../api/queries";
import { Verdict } from "../epochs/Verdict";
import { dollars } from "../format/decimal";
import { Amount } from "../ui/Amount";
import { Card } from "../ui/Card";
import { Notice } from "../ui/Notice";
import { Page } from "../ui/Page";
import { PagedList } from "../ui/PagedList";
import { type Column, Noted, Table } from "../ui/Table";
import { DeviceLink, DeviceState, Hardware, Place, Reliability } from "./parts";

const COLUMNS: Column<Schemas["Device"]>[] = [
  {
    heading: "Device",
    cell: (device) => (
      <Noted note={<Place {...device} />}>
        <DeviceLink {...device} />
      </Noted>
    ),
  },
  { heading: "Hardware", cell: (device) => <Hardware claim={device} line={device.latest} /> },
  { heading: "Market", cell: ({ state }) => <DeviceState state={state} /> },
  { heading: "Latest verdict", wide: true, cell: ({ latest }) => <Verdict line={latest} /> },
  { heading: "Stake", numeric: true, cell: ({ stake }) => <Amount value={stake.total} symbol="IO" /> },
  {
    heading: "Price",
    numeric: true,
    cell: ({ price }) => (price ? <Noted note="a processor-hour">{dollars(price)}</Noted> : "Not listed"),
  },
  { heading: "Reliability", numeric: true, cell: ({ reliability }) => <Reliability {...reliability} /> },
];

export function DevicesPage() {
  return (
    <Page
      title="Devices"
      lead="Hardware is its owner's claim until it passes the hourly proof. Places are always claims."
    >
      <Card title="All devices" note="Newest first">
        <PagedList
          what="devices"
          query={devices}
          list={(reply) => reply}
          empty={
            <Notice title="No devices yet">
              A supplier adds one with <code>ionet device register</code>.
            </Notice>
          }
        >
          {(rows) => <Table label="Devices" columns={COLUMNS} rows={rows} rowKey={(row) => row.address} />}
        </PagedList>
      </Card>
    </Page>
  );
}
