import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { sentenceCase } from "../../format/units";
import { Card } from "../../ui/Card";
import { ChoiceCards } from "../../ui/Choice";
import { Loaded } from "../../ui/Loaded";
import type { Column } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { api, type Schemas } from "../api/client";
import { read } from "../api/read";
import { Action } from "../parts/Action";
import { LongTable } from "../parts/LongTable";
import { ShownOnce } from "../parts/ShownOnce";
import { ROLES } from "./roles";

type Invitation = Schemas["Invitation"];

export function Invitations() {
  const invitations = useQuery(read(["invitations"], () => api.GET("/v1/invitations")));
  const [role, setRole] = useState<Schemas["Role"]>("member");
  const [made, setMade] = useState<Invitation>();

  const columns: Column<Invitation>[] = [
    { heading: "Role", cell: ({ role }) => sentenceCase(role) },
    { heading: "Expires", cell: ({ expires_at }) => <Time at={expires_at} /> },
    {
      heading: "Actions",
      actions: true,
      cell: ({ id, role }) => (
        <Action
          label="Withdraw"
          subject={`the ${role} invitation`}
          variant="danger"
          title="Withdraw this invitation?"
          confirm="Withdraw"
          send={(_, headers) => api.DELETE("/v1/invitations/{id}", { params: { path: { id } }, headers })}
          onDone={() => id === made?.id && setMade(undefined)}
        >
          <p>Its link stops working.</p>
        </Action>
      ),
    },
  ];
  const invite = (
    <Action
      label="Invite someone"
      variant="primary"
      title="Invite someone"
      confirm="Make the link"
      fields={{ role: { value: role } }}
      send={(body, headers) => api.POST("/v1/invitations", { body, headers })}
      onDone={setMade}
    >
      <ChoiceCards label="Role" options={ROLES} value={role} onChange={setRole} />
    </Action>
  );

  return (
    <>
      {made?.url && (
        <ShownOnce title="The invitation’s link" secret={made.url}>
          <p>
            Pass it on yourself, since the cloud sends no mail. The first person to use it before{" "}
            <Time at={made.expires_at} /> joins with the role {made.role}.
          </p>
        </ShownOnce>
      )}
      <Card title="Invitations" note="Each link lets one person join within a week." aside={invite}>
        <Loaded query={invitations} what="the invitations">
          {({ items }) => (
            <LongTable
              label="Invitations"
              columns={columns}
              rows={items}
              rowKey={({ id }) => id}
              empty={<p className="note">None is waiting to be used.</p>}
            />
          )}
        </Loaded>
      </Card>
    </>
  );
}
