import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { dollars } from "../../format/decimal";
import { sentenceCase } from "../../format/units";
import { Card } from "../../ui/Card";
import { Loaded } from "../../ui/Loaded";
import { NoRows } from "../../ui/NoRows";
import { Page } from "../../ui/Page";
import { type Column, Noted } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { useAccount } from "../api/account";
import { api, type Schemas } from "../api/client";
import { read } from "../api/read";
import { Action } from "../parts/Action";
import { Dollars } from "../parts/Dollars";
import { LongTable } from "../parts/LongTable";
import { ShownOnce } from "../parts/ShownOnce";
import { NewKey } from "./NewKey";

type Key = Schemas["Key"];

export function KeysPage() {
  const { isAdmin } = useAccount();
  const keys = useQuery(read(["keys"], () => api.GET("/v1/keys")));
  const [made, setMade] = useState<Key>();

  const columns: Column<Key>[] = [
    {
      heading: "Name",
      cell: ({ name, email }) => (
        <Noted note={isAdmin && (email ?? "Made by the cloud’s operator")}>{name}</Noted>
      ),
    },
    { heading: "Scope", cell: ({ scope }) => sentenceCase(scope) },
    { heading: "Made", cell: ({ created_at }) => <Time at={created_at} /> },
    {
      heading: "Spent or held",
      numeric: true,
      cell: ({ spent, spending_limit }) => (
        <Noted note={spending_limit && `of ${dollars(spending_limit)}`}>
          <Dollars value={spent} />
        </Noted>
      ),
    },
    {
      heading: "Actions",
      actions: true,
      cell: ({ id, name }) => (
        <Action
          label="Revoke"
          subject={name}
          variant="danger"
          title={`Revoke ${name}?`}
          confirm="Revoke"
          send={(_, headers) => api.DELETE("/v1/keys/{id}", { params: { path: { id } }, headers })}
          onDone={() => id === made?.id && setMade(undefined)}
        >
          <p>
            The key stops working at once, and for good. Its jobs go on, and access that it has opened to a
            running job lasts up to 12 hours more.
          </p>
        </Action>
      ),
    },
  ];
  const empty = <NoRows what="keys">Make one to use this cloud from a terminal or a script.</NoRows>;

  return (
    <Page
      title="Keys"
      lead={`${isAdmin ? "The whole team’s" : "Your"} API keys, for the CLI, Python and HTTP.`}
      actions={<NewKey onDone={setMade} />}
    >
      {made?.secret && (
        <ShownOnce title="Your new key" secret={made.secret}>
          <p>In a terminal, run this and paste the key when it asks:</p>
          <pre className="code-block">ionet login {location.origin}</pre>
          <p>In a script, set these instead. The CLI and the Python library both read them.</p>
          <pre className="code-block">{`export IONET_CLOUD_URL=${location.origin}\nexport IONET_API_KEY=${made.secret}`}</pre>
        </ShownOnce>
      )}
      <Card>
        <Loaded query={keys} what="the keys">
          {({ items }) => (
            <LongTable label="Keys" columns={columns} rows={items} rowKey={({ id }) => id} empty={empty} />
          )}
        </Loaded>
      </Card>
    </Page>
  );
}
