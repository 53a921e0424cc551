import { type Parameters, readList } from "../api/read";
import { TransactionLink } from "../ui/Address";
import { Amount } from "../ui/Amount";
import { NoRows } from "../ui/NoRows";
import { PagedList } from "../ui/PagedList";
import { type Column, Table } from "../ui/Table";
import { RelativeTime } from "../ui/RelativeTime";
import { type ChainEvent, type Description, describe } from "./describe";
import { Subject, TopicIcon } from "./parts";

const COLUMNS: Column<Description & { event: ChainEvent }>[] = [
  {
    heading: "Event",
    cell: ({ title, topic }) => (
      <span className="event-title">
        <TopicIcon topic={topic} /> {title}
      </span>
    ),
  },
  { heading: "Concerns", cell: ({ subject }) => subject && <Subject subject={subject} /> },
  { heading: "Amount", numeric: true, cell: ({ amount }) => amount && <Amount {...amount} /> },
  {
    heading: "Transaction",
    numeric: true,
    cell: ({ event }) => <TransactionLink signature={event.signature} />,
  },
  { heading: "Time", numeric: true, cell: ({ event }) => <RelativeTime at={event.time} /> },
];

export function EventList({
  filters,
  isFiltered,
}: {
  filters: Parameters<"/v1/events">;
  isFiltered?: boolean;
}) {
  return (
    <PagedList
      what="events"
      query={(cursor) => readList("/v1/events", { ...filters, cursor })}
      empty={
        <NoRows what="events" isFiltered={isFiltered}>
          Each transaction of the network's programs leaves one or more.
        </NoRows>
      }
    >
      {(events) => (
        <Table
          label="Events"
          columns={COLUMNS}
          rows={events.map((event) => ({ ...describe(event), event }))}
          rowKey={({ event }) => event.id}
        />
      )}
    </PagedList>
  );
}
