import { useQuery } from "@tanstack/react-query";
import { dollars } from "../../format/decimal";
import { count, sentenceCase } from "../../format/units";
import { Card } from "../../ui/Card";
import { Fact, Figures } from "../../ui/Facts";
import { Loaded } from "../../ui/Loaded";
import { useAccount } from "../api/account";
import { api } from "../api/client";
import { read } from "../api/read";
import { Action } from "../parts/Action";
import { Dollars } from "../parts/Dollars";
import { STATES } from "./state";

export function SweepCard({ id }: { id: string }) {
  const { mayRun } = useAccount();
  const params = { path: { id } };
  const sweep = useQuery(read(["sweep", id], () => api.GET("/v1/sweeps/{id}", { params })));
  const stop = mayRun && sweep.data?.has_ended === false && (
    <Action
      label="Stop the sweep"
      variant="danger"
      title="Stop this sweep?"
      confirm="Stop all its jobs"
      send={(_, headers) => api.POST("/v1/sweeps/{id}/stop", { params, headers })}
    >
      <p>
        Its queued jobs never run. Those that are running get time to finish up, and their outputs and volumes
        are saved.
      </p>
    </Action>
  );
  return (
    <Card
      title="This sweep"
      note={sweep.data?.width && `It runs at most ${count(sweep.data.width)} at once.`}
      aside={stop}
    >
      <Loaded query={sweep} what="the sweep">
        {({ counts, cost, budget }) => (
          <Figures>
            {STATES.filter((state) => counts[state]).map((state) => (
              <Fact key={state} label={sentenceCase(state)}>
                {count(counts[state] ?? 0)}
              </Fact>
            ))}
            <Fact label="Charged" note={budget && `of a budget of ${dollars(budget)}`}>
              <Dollars value={cost} />
            </Fact>
          </Figures>
        )}
      </Loaded>
    </Card>
  );
}
