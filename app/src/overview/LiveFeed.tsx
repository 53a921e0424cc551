import { Pause, Play } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import type { Schemas } from "../api/read";
import { type ChainEvent, describe } from "../events/describe";
import { Subject, TopicIcon } from "../events/parts";
import { useLiveEvents } from "../events/useLiveEvents";
import { Amount } from "../ui/Amount";
import { Badge } from "../ui/Badge";
import { Button } from "../ui/Button";
import { Card } from "../ui/Card";
import { Loaded } from "../ui/Loaded";
import { NoRows } from "../ui/NoRows";
import { RelativeTime } from "../ui/RelativeTime";

/** Without the bookkeeping of running rentals, which would drown the rest. */
const NEWS: Schemas["EventName"][] = [
  "DeviceRegistered",
  "DeviceRetired",
  "StakeChanged",
  "PoolFunded",
  "SlashOpened",
  "SlashDismissed",
  "SlashExecuted",
  "RootPosted",
  "RootVetoed",
  "RewardClaimed",
  "ClusterOpened",
  "LeaseReserved",
  "LotChanged",
  "NetworkChanged",
];
const ROWS = 10;

/** A position's opening comes with its first deposit, which says more. */
const isNews = ({ name, data }: ChainEvent) => name !== "StakeChanged" || data.action !== "opened";

export function LiveFeed() {
  const [isPaused, setPaused] = useState(false);
  const { query, events: all, isLive } = useLiveEvents(NEWS, 2 * ROWS, isPaused);
  const events = all.filter(isNews).slice(0, ROWS);
  const aside = (
    <div className="row">
      {isLive && <Badge tone="good">Live</Badge>}
      <Button small variant="quiet" onClick={() => setPaused(!isPaused)}>
        {isPaused ? <Play /> : <Pause />} {isPaused ? "Resume" : "Pause"}
      </Button>
    </div>
  );
  return (
    <Card title="Activity" aside={aside}>
      <Loaded query={query} what="the activity">
        {() =>
          events.length === 0 ? (
            <NoRows what="events">They appear here as they happen.</NoRows>
          ) : (
            <ol className="feed">
              {events.map((event) => (
                <Entry key={event.id} event={event} />
              ))}
            </ol>
          )
        }
      </Loaded>
      <Link href="/transactions">All transactions</Link>
    </Card>
  );
}

function Entry({ event }: { event: ChainEvent }) {
  const { title, topic, subject, amount } = describe(event);
  return (
    <li>
      <TopicIcon topic={topic} />
      <div>
        <Link href={`/transactions/${event.signature}`}>{title}</Link>
        <div className="note">
          <Subject subject={subject} />
        </div>
      </div>
      <div>
        {amount && <Amount {...amount} places={2} />}
        <div className="note">
          <RelativeTime at={event.time} />
        </div>
      </div>
    </li>
  );
}
