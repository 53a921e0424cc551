import { useState } from "react";
import { Card } from "../../ui/Card";
import { Fact, Facts } from "../../ui/Facts";
import { TextField } from "../../ui/Field";
import { useAccount } from "../api/account";
import { api } from "../api/client";
import { Action } from "../parts/Action";
import { Dollars } from "../parts/Dollars";
import { parseDollars } from "../parts/fields";

export function WebhookEvents() {
  const { low_credit } = useAccount();
  const [level, setLevel] = useState(low_credit);
  const change = (
    <Action
      label="Set low credit"
      title="When is credit low?"
      confirm="Save it"
      fields={{ low_credit: parseDollars(level) }}
      send={(body, headers) => api.PATCH("/v1/account", { body, headers })}
    >
      {(errorOf) => (
        <TextField
          label="Under"
          inputMode="decimal"
          suffix="USD"
          value={level}
          onChange={setLevel}
          error={errorOf("low_credit")}
        />
      )}
    </Action>
  );
  return (
    <Card title="Events" aside={change}>
      <Facts>
        <Fact label="job.ended">A job has succeeded, failed or been stopped</Fact>
        <Fact label="job.ending">A job’s next hour cannot be paid</Fact>
        <Fact label="credit.low">
          Credit, with what is held, has fallen under <Dollars value={low_credit} />
        </Fact>
      </Facts>
    </Card>
  );
}
