import { useQuery } from "@tanstack/react-query";
import { useParams } from "wouter";
import { read } from "../api/read";
import { count } from "../format/units";
import { Address } from "../ui/Address";
import { Amount } from "../ui/Amount";
import { Badge } from "../ui/Badge";
import { Card } from "../ui/Card";
import { Fact, Facts } from "../ui/Facts";
import { Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { Time } from "../ui/Time";
import { RelativeTime } from "../ui/RelativeTime";
import { type ChainEvent, describe } from "./describe";
import { Fields } from "./Fields";
import { Subject } from "./parts";

export function TransactionPage() {
  const { signature } = useParams<{ signature: string }>();
  const query = useQuery(read("/v1/transactions/{signature}", { signature }));
  return (
    <Page
      title="Transaction"
      parent={{ href: "/transactions", label: "Transactions" }}
      badge={query.data && <Badge tone="good">Succeeded</Badge>}
      lead={<Address value={signature} />}
    >
      <Loaded query={query} what="this transaction">
        {({ slot, time, instructions, events }) => (
          <>
            <Card>
              <Facts>
                <Fact label="Time" note={<RelativeTime at={time} />}>
                  <Time at={time} />
                </Fact>
                <Fact label="Slot">{count(slot)}</Fact>
                <Fact label="Instructions">
                  {instructions.map(({ program, name }, index) => (
                    <div key={index}>
                      <code>{name}</code> <span className="tag">{program}</span>
                    </div>
                  ))}
                </Fact>
              </Facts>
            </Card>
            {events.map((event) => (
              <EventCard key={event.id} event={event} />
            ))}
          </>
        )}
      </Loaded>
    </Page>
  );
}

function EventCard({ event }: { event: ChainEvent }) {
  const { title, subject, amount } = describe(event);
  return (
    <Card
      title={`${event.ordinal + 1}. ${title}`}
      note={
        <>
          <code>{event.name}</code> from the {event.program} program{subject && ", for "}
          <Subject subject={subject} />
        </>
      }
      aside={
        amount && (
          <strong>
            <Amount {...amount} />
          </strong>
        )
      }
    >
      <Fields of={{ account: event.account, ...(event.data as object) }} />
    </Card>
  );
}
