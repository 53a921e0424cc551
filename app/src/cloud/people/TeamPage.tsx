import { useState } from "react";
import { TextField } from "../../ui/Field";
import { Page } from "../../ui/Page";
import { useAccount } from "../api/account";
import { api } from "../api/client";
import { Action } from "../parts/Action";
import { parseName } from "../parts/fields";
import { Invitations } from "./Invitations";
import { Members } from "./Members";

export function TeamPage() {
  const { name, isAdmin } = useAccount();
  return (
    <Page
      title="Team"
      lead={`Everyone in ${name} shares its credit, jobs and volumes.`}
      actions={isAdmin && <Rename />}
    >
      <Members />
      {isAdmin && <Invitations />}
    </Page>
  );
}

function Rename() {
  const [name, setName] = useState(useAccount().name);
  return (
    <Action
      label="Rename"
      title="Rename the team"
      confirm="Rename it"
      fields={{ name: parseName(name) }}
      send={(body, headers) => api.PATCH("/v1/account", { body, headers })}
    >
      {(errorOf) => <TextField label="Name" value={name} onChange={setName} error={errorOf("name")} />}
    </Action>
  );
}
