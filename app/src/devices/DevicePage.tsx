import { useQuery } from "@tanstack/react-query";
import * as api from "../api/queries";
import type { Schemas } from "../api/queries";
import { HOUR_COLUMNS } from "../epochs/lineColumns";
import { Verdict } from "../epochs/Verdict";
import { dollars, percent } from "../format/decimal";
import { RentalList } from "../rentals/RentalList";
import { Address } from "../ui/Address";
import { Amount } from "../ui/Amount";
import { Card } from "../ui/Card";
import { Fact, Facts } from "../ui/Facts";
import { Loaded } from "../ui/Loaded";
import { Notice } from "../ui/Notice";
import { Page } from "../ui/Page";
import { Table } from "../ui/Table";
import { Time } from "../ui/Time";
import { DeviceState, Hardware, Place, Reliability } from "./parts";

export function DevicePage({ address }: { address: string }) {
  const query = useQuery(api.device(address));
  const known = query.data?.device;
  return (
    <Page
      title={known?.name.trim() || "Device"}
      parent={{ href: "/devices", label: "Devices" }}
      badge={known && <DeviceState state={known.state} />}
      lead={<Address value={address} />}
    >
      <Loaded query={query} what="this device">
        {({ device, hours }) => (
          <>
            <div className="side-by-side">
              <HostCard device={device} />
              <TermsCard device={device} />
            </div>
            <Card title="Recent hours">
              {hours.length > 0 ? (
                <Table
                  label="Recent hours"
                  columns={HOUR_COLUMNS}
                  rows={hours}
                  rowKey={(line) => line.hour}
                />
              ) : (
                <Notice title="No hours yet">Its first verdict comes with the next epoch.</Notice>
              )}
            </Card>
            <Card title="Rentals">
              <RentalList device={address} />
            </Card>
          </>
        )}
      </Loaded>
    </Page>
  );
}

function HostCard({ device }: { device: Schemas["Device"] }) {
  const hardwareClass = useQuery(api.network).data?.classes.find(({ name }) => name === device.class);
  return (
    <Card title="Host">
      <Facts>
        <Fact
          label="Hardware"
          note={
            hardwareClass?.calibrated === false && "This class's pass marks were not set on real hardware."
          }
        >
          <Hardware claim={device} line={device.latest} />
        </Fact>
        <Fact label="Latest verdict">
          <Verdict line={device.latest} />
        </Fact>
        <Fact label="Claimed place" note={`Link tier: ${device.link}`}>
          <Place {...device} />
        </Fact>
        <Fact label="Registered">
          <Time at={device.registered_at} />
        </Fact>
        <Fact label="Owner">
          <Address value={device.owner} />
        </Fact>
      </Facts>
    </Card>
  );
}

function TermsCard({ device: { price, stake, reliability } }: { device: Schemas["Device"] }) {
  const { declined, unready, abandoned } = reliability;
  return (
    <Card title="Price and stake">
      <Facts>
        <Fact label="Price">{price ? `${dollars(price)} a processor-hour` : "Not listed"}</Fact>
        <Fact
          label="Total stake"
          note={
            <>
              <Amount value={stake.cooling} symbol="IO" /> is cooling down
            </>
          }
        >
          <Amount value={stake.total} symbol="IO" />
        </Fact>
        <Fact
          label="Owner's stake"
          note={
            <>
              <Amount value={stake.required} symbol="IO" /> is required
            </>
          }
        >
          <Amount value={stake.owner} symbol="IO" />
        </Fact>
        <Fact label="Stakers' share">
          {percent(`${stake.stakers_share_bps}`, "10000")} of emission and rent
        </Fact>
        <Fact
          label="Reliability"
          note={`Leases: ${declined} declined, ${unready} unready, ${abandoned} abandoned`}
        >
          <Reliability {...reliability} />
        </Fact>
      </Facts>
    </Card>
  );
}
