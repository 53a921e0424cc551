import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { Card } from "../../ui/Card";
import { TextField } from "../../ui/Field";
import { Loaded } from "../../ui/Loaded";
import { NoRows } from "../../ui/NoRows";
import { Notice } from "../../ui/Notice";
import { Page } from "../../ui/Page";
import type { Column } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { useAccount } from "../api/account";
import { api, type Schemas, sentence } from "../api/client";
import { read } from "../api/read";
import { Action } from "../parts/Action";
import { required } from "../parts/fields";
import { LongTable } from "../parts/LongTable";
import { ShownOnce } from "../parts/ShownOnce";
import { WebhookEvents } from "./WebhookEvents";

type Webhook = Schemas["Webhook"];

export function WebhooksPage() {
  if (useAccount().isAdmin) return <Webhooks />;
  return (
    <Page title="Webhooks">
      <Notice title="Only an admin can see the webhooks">The Team page lists the admins.</Notice>
    </Page>
  );
}

function Webhooks() {
  const webhooks = useQuery(read(["webhooks"], () => api.GET("/v1/webhooks")));
  const [url, setUrl] = useState("");
  const [made, setMade] = useState<Webhook>();

  const columns: Column<Webhook>[] = [
    { heading: "Server", cell: ({ origin }) => origin },
    { heading: "Added", cell: ({ created_at }) => <Time at={created_at} /> },
    {
      heading: "Last delivery’s error",
      wide: true,
      cell: ({ last_error }) => (last_error ? sentence(last_error) : "None"),
    },
    {
      heading: "Actions",
      actions: true,
      cell: ({ id, origin }) => (
        <Action
          label="Remove"
          subject={origin}
          variant="danger"
          title="Remove this webhook?"
          confirm="Remove"
          send={(_, headers) => api.DELETE("/v1/webhooks/{id}", { params: { path: { id } }, headers })}
          onDone={() => id === made?.id && setMade(undefined)}
        >
          <p>It sends nothing more to {origin}, not even the events that are waiting.</p>
        </Action>
      ),
    },
  ];
  const add = (
    <Action
      label="Add a webhook"
      variant="primary"
      title="Add a webhook"
      confirm="Add it"
      fields={{ url: required(url.trim(), "Enter a URL.") }}
      send={(body, headers) => api.POST("/v1/webhooks", { body, headers })}
      onDone={(webhook) => {
        setUrl("");
        setMade(webhook);
      }}
    >
      {(errorOf) => (
        <TextField
          label="URL"
          type="url"
          hint="It must be public. Only its server is shown afterwards, since a path is often a secret."
          value={url}
          onChange={setUrl}
          error={errorOf("url")}
        />
      )}
    </Action>
  );
  const empty = <NoRows what="webhooks">Add one to hear when a job ends or credit runs low.</NoRows>;

  return (
    <Page
      title="Webhooks"
      lead="The cloud posts each event to your servers, and tries again for about two days if that fails."
      actions={add}
    >
      {made?.secret && (
        <ShownOnce title="The webhook’s signing secret" secret={made.secret}>
          <p>Give it to a Standard Webhooks library, to check that a delivery came from this cloud.</p>
        </ShownOnce>
      )}
      <Card>
        <Loaded query={webhooks} what="the webhooks">
          {({ items }) => (
            <LongTable
              label="Webhooks"
              columns={columns}
              rows={items}
              rowKey={({ id }) => id}
              empty={empty}
            />
          )}
        </Loaded>
      </Card>
      <WebhookEvents />
    </Page>
  );
}
