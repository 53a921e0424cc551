import { useState } from "react";
import { ChoiceCards } from "../../ui/Choice";
import { TextField } from "../../ui/Field";
import { useAccount } from "../api/account";
import { api, type Schemas } from "../api/client";
import { Action } from "../parts/Action";
import { optional, parseDollars, parseName } from "../parts/fields";

const SCOPES = [
  { value: "read", label: "Read", detail: "Sees jobs, logs, outputs, volumes and billing." },
  { value: "run", label: "Run", detail: "Also starts, stops and reaches any of the team’s jobs." },
  {
    value: "admin",
    label: "Admin",
    detail: "Also manages people, keys, secrets, webhooks and card payments.",
  },
] as const;

export function NewKey({ onDone }: { onDone: (key: Schemas["Key"]) => void }) {
  const account = useAccount();
  const [name, setName] = useState("");
  const [scope, setScope] = useState<Schemas["Scope"]>(account.mayRun ? "run" : "read");
  const [limit, setLimit] = useState("");
  const allowed = SCOPES.slice(0, SCOPES.findIndex(({ value }) => value === account.scope) + 1);
  return (
    <Action
      label="Make a key"
      variant="primary"
      title="Make a key"
      confirm="Make the key"
      fields={{
        name: parseName(name),
        scope: { value: scope },
        spending_limit: optional(scope === "run" ? limit : "", parseDollars),
      }}
      send={(body, headers) => api.POST("/v1/keys", { body, headers })}
      onDone={(key) => {
        setName("");
        setLimit("");
        onDone(key);
      }}
    >
      {(errorOf) => (
        <>
          <TextField
            label="Name"
            hint="Where it will be used, like laptop or ci."
            value={name}
            onChange={setName}
            error={errorOf("name")}
          />
          <ChoiceCards label="Scope" options={allowed} value={scope} onChange={setScope} />
          {scope === "run" && (
            <TextField
              label="Spending limit"
              inputMode="decimal"
              suffix="USD"
              hint="Optional. The most that its jobs may cost, over the key’s whole life."
              value={limit}
              onChange={setLimit}
              error={errorOf("spending_limit")}
            />
          )}
        </>
      )}
    </Action>
  );
}
