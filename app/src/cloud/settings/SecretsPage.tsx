import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import type { Parsed } from "../../chain/units";
import { Banner } from "../../ui/Banner";
import { Card } from "../../ui/Card";
import { TextArea, TextField } from "../../ui/Field";
import { Loaded } from "../../ui/Loaded";
import { NoRows } from "../../ui/NoRows";
import { Page } from "../../ui/Page";
import type { Column } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { useAccount } from "../api/account";
import { api, type Schemas } from "../api/client";
import { read } from "../api/read";
import { Action } from "../parts/Action";
import { required } from "../parts/fields";
import { LongTable } from "../parts/LongTable";

const COLUMNS: Column<Schemas["Secret"]>[] = [
  { heading: "Name", cell: ({ name }) => <code>{name}</code> },
  { heading: "Set", cell: ({ updated_at }) => <Time at={updated_at} /> },
];
const ACTIONS: Column<Schemas["Secret"]> = {
  heading: "Actions",
  actions: true,
  cell: ({ name }) => (
    <Action
      label="Delete"
      subject={name}
      variant="danger"
      title={`Delete ${name}?`}
      confirm="Delete"
      send={(_, headers) => api.DELETE("/v1/secrets/{name}", { params: { path: { name } }, headers })}
    >
      <p>Its value is gone for good. A job that names it and has yet to get a machine will fail.</p>
    </Action>
  ),
};

export function SecretsPage() {
  const { isAdmin } = useAccount();
  const secrets = useQuery(read(["secrets"], () => api.GET("/v1/secrets")));
  const names = secrets.data?.items.map(({ name }) => name) ?? [];
  const empty = (
    <NoRows what="secrets">An admin can keep a token here, such as HF_TOKEN, for the team’s jobs.</NoRows>
  );
  return (
    <Page
      title="Secrets"
      lead="A job gets the secrets that it names, as variables. No page shows a value, but a job can print it, so anyone who can start jobs can learn it, as can the job’s host."
      actions={isAdmin && <SetSecret taken={names} />}
    >
      <Card>
        <Loaded query={secrets} what="the secrets">
          {({ items }) => (
            <LongTable
              label="Secrets"
              columns={isAdmin ? [...COLUMNS, ACTIONS] : COLUMNS}
              rows={items}
              rowKey={({ name }) => name}
              empty={empty}
            />
          )}
        </Loaded>
      </Card>
    </Page>
  );
}

function parseSecretName(name: string): Parsed<string> {
  return /^\w{1,100}$/.test(name)
    ? { value: name }
    : { error: "Use letters, digits and underscores, like HF_TOKEN." };
}

function SetSecret({ taken }: { taken: string[] }) {
  const [name, setName] = useState("");
  const [value, setValue] = useState("");
  const replaces = taken.includes(name.trim());
  return (
    <Action
      label="Set a secret"
      variant="primary"
      title="Set a secret"
      confirm={replaces ? "Replace it" : "Save it"}
      fields={{ name: parseSecretName(name.trim()), value: required(value, "Enter the value.") }}
      send={({ name, value }, headers) =>
        api.PUT("/v1/secrets/{name}", { params: { path: { name } }, body: { value }, headers })
      }
      onDone={() => {
        setName("");
        setValue("");
      }}
    >
      {(errorOf) => (
        <>
          <TextField
            label="Name"
            spellCheck={false}
            value={name}
            onChange={setName}
            error={errorOf("name")}
          />
          <TextArea
            label="Value"
            rows={3}
            spellCheck={false}
            autoComplete="off"
            hint="It is kept exactly as typed, with any spaces and line breaks."
            value={value}
            onChange={setValue}
            error={errorOf("value")}
          />
          {replaces && (
            <Banner tone="warning">A secret has this name already. Its present value will be lost.</Banner>
          )}
        </>
      )}
    </Action>
  );
}
