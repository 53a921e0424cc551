import { useQuery } from "@tanstack/react-query";
import * as api from "../api/queries";
import { count } from "../format/units";
import { Card } from "../ui/Card";
import { Fact, Figures } from "../ui/Facts";
import { Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { Time } from "../ui/Time";
import { ReconciliationCard } from "./ReconciliationCard";
import { SupplyCard } from "./SupplyCard";

export function OverviewPage() {
  const network = useQuery(api.network);
  return (
    <Page title="Overview" lead="The network's hardware, rewards and rentals, as the chain records them.">
      {network.data?.paused && (
        <p className="banner tone-warning" role="status">
          The network is paused. Refunds, settlements, withdrawals and claims still work.
        </p>
      )}
      <SupplyCard />
      <Card title="Network">
        <Loaded query={network} what="the network">
          {({ counts, hour, time, oracles, threshold }) => (
            <Figures>
              <Fact label="Registered devices" note={`${count(counts.rented_devices)} rented now`}>
                {count(counts.devices)}
              </Fact>
              <Fact label="Rentals" note={`${count(counts.active_clusters)} under way`}>
                {count(counts.clusters)}
              </Fact>
              <Fact label="Epochs" note={`Each signed by ${threshold} of ${oracles.length} oracles`}>
                {count(counts.epochs)}
              </Fact>
              <Fact label="Current hour" note={<Time at={time} />}>
                {hour === 0 ? "Not launched" : count(hour)}
              </Fact>
            </Figures>
          )}
        </Loaded>
      </Card>
      <ReconciliationCard />
    </Page>
  );
}
