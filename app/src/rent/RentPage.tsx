import { useEffect } from "react";
import { useLocation } from "wouter";
import { readList, type Schemas } from "../api/read";
import { HourlyPrice } from "../clusters/HourlyPrice";
import { RentalState } from "../clusters/RentalState";
import { readClusterWithTime } from "../chain/accounts";
import { plural } from "../format/units";
import { OfferList } from "../market/OfferList";
import { ShortAddress } from "../ui/Address";
import { Amount } from "../ui/Amount";
import { Banner } from "../ui/Banner";
import { Card } from "../ui/Card";
import { Notice } from "../ui/Notice";
import { Page } from "../ui/Page";
import { PagedList } from "../ui/PagedList";
import { type Column, Noted, Table } from "../ui/Table";
import { Tabs } from "../ui/Tabs";
import { RelativeTime } from "../ui/RelativeTime";
import { useFilters } from "../ui/useFilters";
import { WithWallet } from "../wallet/parts";
import { useChainQuery } from "../wallet/queries";
import { overlay, type Session, useSession } from "../wallet/session";
import { useStore } from "../wallet/store";
import { BookingForm } from "./BookingForm";
import { couldStillLand, pendingBooking } from "./pending";
import { sweepSecrets } from "./secrets";

const SWEEP_MS = 60_000;

export function RentPage() {
  const { device } = useFilters(["device"]).filters;
  const session = useSession();
  useChainQuery(["sweep"], (chain) => sweepSecrets(chain).then(() => null), { refetchInterval: SWEEP_MS });
  const pending = session && <PendingBooking session={session} />;
  if (device) {
    return (
      <Page title="Rent a machine" parent={{ href: "/rent", label: "All offers" }}>
        {pending}
        <BookingForm key={device} address={device} />
      </Page>
    );
  }

  const rentals = (
    <WithWallet to="see your rentals">{({ address }) => <Rentals renter={address} />}</WithWallet>
  );
  return (
    <Page
      title="Rent"
      lead="Run a container on a proven machine. You pay by the second, only while it is up."
    >
      {pending}
      <Tabs
        label="Renting"
        tabs={[
          {
            id: "offers",
            label: "Offers",
            content: (
              <Card>
                <OfferList alsoKnown={["tab"]} />
              </Card>
            ),
          },
          { id: "mine", label: "Your rentals", content: <Card>{rentals}</Card> },
        ]}
      />
    </Page>
  );
}

/** After a reload or a lost reply, this finds out what became of the booking, and goes to it. */
function PendingBooking({ session }: { session: Session }) {
  const [, navigate] = useLocation();
  const isReviewing = useStore(overlay) !== undefined;
  const { data, isFetchedAfterMount } = useChainQuery(["pending", session.address], async (chain) => {
    const booking = pendingBooking(chain, session.address).read();
    if (!booking) return null;
    const { cluster, now } = await readClusterWithTime(chain, booking.cluster);
    if (cluster) return { landed: booking.cluster };
    return couldStillLand(booking, now) ? {} : null;
  });

  const landed = isFetchedAfterMount && !isReviewing && data?.landed;
  useEffect(() => {
    if (landed) navigate(`/rent/${landed}`, { replace: true });
  }, [landed, navigate]);
  if (!data || data.landed || isReviewing) return null;
  return (
    <Banner tone="active" title="Your last booking has not reached the chain.">
      If it still does, it opens here. You can safely book again: only one of the two can go through.
    </Banner>
  );
}

const RENTAL_COLUMNS: Column<Schemas["Cluster"]>[] = [
  { heading: "Rental", cell: ({ address }) => <ShortAddress value={address} href={`/rent/${address}`} /> },
  { heading: "State", wide: true, cell: (cluster) => <RentalState {...cluster} /> },
  { heading: "Booked", cell: ({ opened_at }) => <RelativeTime at={opened_at} /> },
  {
    heading: "For",
    numeric: true,
    cell: (cluster) => (
      <Noted note={<HourlyPrice cluster={cluster} />}>{plural(cluster.hours, "hour")}</Noted>
    ),
  },
  {
    heading: "Charged",
    numeric: true,
    cell: ({ accrued, symbol }) => <Amount value={accrued} symbol={symbol} places={4} />,
  },
  {
    heading: "Deposit",
    numeric: true,
    cell: ({ deposit, symbol }) => <Amount value={deposit} symbol={symbol} places={4} />,
  },
];

function Rentals({ renter }: { renter: string }) {
  const empty = <Notice title="You have rented nothing yet">Pick one of the offers to begin.</Notice>;
  return (
    <PagedList
      what="your rentals"
      query={(cursor) => readList("/v1/clusters", { renter, cursor })}
      empty={empty}
    >
      {(rows) => (
        <Table label="Your rentals" columns={RENTAL_COLUMNS} rows={rows} rowKey={({ address }) => address} />
      )}
    </PagedList>
  );
}
