import { useQuery } from "@tanstack/react-query";
import * as api from "../api/queries";
import type { Schemas } from "../api/queries";
import { DeviceLink } from "../devices/parts";
import { dollars, remainder } from "../format/decimal";
import { duration, plural } from "../format/units";
import { Address } from "../ui/Address";
import { Amount } from "../ui/Amount";
import { Breakdown } from "../ui/Breakdown";
import { Card } from "../ui/Card";
import { Fact, Facts, Figures } from "../ui/Facts";
import { Loaded } from "../ui/Loaded";
import { Notice } from "../ui/Notice";
import { Page } from "../ui/Page";
import { PagedList } from "../ui/PagedList";
import { type Column, Table } from "../ui/Table";
import { Time } from "../ui/Time";
import { RentalState } from "./RentalState";

type Props = { cluster: Schemas["Cluster"] };

export function RentalPage({ address }: { address: string }) {
  const query = useQuery(api.cluster(address));
  return (
    <Page title="Rental" parent={{ href: "/rentals", label: "Rentals" }} lead={<Address value={address} />}>
      <Loaded query={query} what="this rental">
        {({ cluster }) => (
          <>
            <MoneyCard cluster={cluster} />
            <NodesCard cluster={cluster} />
            <div className="side-by-side">
              <TimelineCard cluster={cluster} />
              <BookingCard cluster={cluster} />
            </div>
          </>
        )}
      </Loaded>
    </Page>
  );
}

function MoneyCard({ cluster: { deposit, paid, fees, refund, symbol } }: Props) {
  return (
    <Card title="Where the deposit went" note="As of the last settlement">
      <Figures>
        <Fact label="Deposit">
          <Amount value={deposit} symbol={symbol} />
        </Fact>
      </Figures>
      <Breakdown
        symbol={symbol}
        parts={[
          { label: "Paid", amount: paid },
          { label: "Fees", amount: fees },
          { label: "Refund", amount: refund },
          { label: "Not yet settled", amount: remainder(deposit, [paid, fees, refund]) },
        ]}
      />
    </Card>
  );
}

function NodesCard({ cluster: { address, symbol } }: Props) {
  const columns: Column<Schemas["Page_Lease"]["items"][number]>[] = [
    { heading: "Device", cell: (lease) => <DeviceLink address={lease.device} name={lease.device_name} /> },
    {
      heading: "State",
      wide: true,
      cell: (lease) => (
        <>
          <RentalState {...lease} />
          {lease.decline_text && (
            <q className="note">
              <bdi>{lease.decline_text}</bdi>
            </q>
          )}
          {typeof lease.exit_status === "number" && (
            <div className="note">Exit status {lease.exit_status}</div>
          )}
        </>
      ),
    },
    { heading: "Hourly price", numeric: true, cell: ({ hourly }) => dollars(hourly) },
    { heading: "Served", numeric: true, cell: ({ served_seconds }) => duration(served_seconds) },
    { heading: "Cost", numeric: true, cell: ({ cost }) => <Amount value={cost} symbol={symbol} /> },
  ];
  return (
    <Card title="Nodes">
      <PagedList
        what="nodes"
        query={(cursor) => api.cluster(address, cursor)}
        list={(reply) => reply.leases}
        empty={<Notice title="No nodes">No device has been reserved for this rental.</Notice>}
      >
        {(rows) => <Table label="Nodes" columns={columns} rows={rows} rowKey={(row) => row.address} />}
      </PagedList>
    </Card>
  );
}

function TimelineCard({ cluster }: Props) {
  const moments = Object.entries({
    Opened: cluster.opened_at,
    "Meter started": cluster.started_at,
    "Funded until": cluster.ended_at ? null : cluster.expires_at,
    Ended: cluster.ended_at,
    Closed: cluster.closed_at,
  });
  return (
    <Card title="Timeline">
      <Facts>
        <Fact label="State">
          <RentalState {...cluster} />
        </Fact>
        {moments.map(([label, at]) =>
          at ? (
            <Fact key={label} label={label}>
              <Time at={at} />
            </Fact>
          ) : null,
        )}
      </Facts>
    </Card>
  );
}

function BookingCard({ cluster }: Props) {
  return (
    <Card title="Booking">
      <Facts>
        <Fact label="Booked" note={`At most ${dollars(cluster.hourly_budget)} an hour`}>
          {plural(cluster.nodes, "node")}, {plural(cluster.hours, "hour")}
        </Fact>
        <Fact label="Renter">
          <Address value={cluster.renter} />
        </Fact>
        {cluster.payer !== cluster.renter && (
          <Fact label="Payer">
            <Address value={cluster.payer} />
          </Fact>
        )}
        {cluster.delegate && (
          <Fact label="Delegate">
            <Address value={cluster.delegate} />
          </Fact>
        )}
        <Fact label="Transaction">
          <Address value={cluster.signature} />
        </Fact>
      </Facts>
    </Card>
  );
}
