import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { sentenceCase } from "../../format/units";
import { Card } from "../../ui/Card";
import { ChoiceCards } from "../../ui/Choice";
import { Loaded } from "../../ui/Loaded";
import type { Column } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { useAccount } from "../api/account";
import { api, type Schemas } from "../api/client";
import { read } from "../api/read";
import { Action } from "../parts/Action";
import { LongTable } from "../parts/LongTable";
import { ROLES } from "./roles";

type Member = Schemas["Member"];

const COLUMNS: Column<Member>[] = [
  { heading: "Email", cell: ({ email }) => email },
  { heading: "Role", cell: ({ role }) => sentenceCase(role) },
  { heading: "Joined", cell: ({ joined_at }) => <Time at={joined_at} /> },
];
const ACTIONS: Column<Member> = {
  heading: "Actions",
  actions: true,
  cell: (member) => <MemberActions key={member.role} {...member} />,
};

export function Members() {
  const { isAdmin } = useAccount();
  const members = useQuery(read(["members"], () => api.GET("/v1/members")));
  return (
    <Card title="Members">
      <Loaded query={members} what="the members">
        {({ items }) => (
          <LongTable
            label="Members"
            columns={isAdmin ? [...COLUMNS, ACTIONS] : COLUMNS}
            rows={items}
            rowKey={({ email }) => email}
          />
        )}
      </Loaded>
    </Card>
  );
}

function MemberActions({ email, role }: Member) {
  const isSelf = useAccount().email === email;
  const [chosen, setChosen] = useState(role);
  const params = { path: { email } };
  return (
    <div className="row">
      <Action
        label="Change role"
        subject={`of ${email}`}
        title={`Change the role of ${email}`}
        confirm="Change it"
        fields={{ role: { value: chosen } }}
        send={(body, headers) => api.PUT("/v1/members/{email}", { params, body, headers })}
      >
        <ChoiceCards label="Role" options={ROLES} value={chosen} onChange={setChosen} />
        <p>
          {isSelf
            ? "This is you. If you step down, only another admin can undo it."
            : "Their keys can never do more than their role allows."}
        </p>
      </Action>
      <Action
        label="Remove"
        subject={email}
        variant="danger"
        title={`Remove ${email}?`}
        confirm="Remove"
        send={(_, headers) => api.DELETE("/v1/members/{email}", { params, headers })}
      >
        <p>
          {isSelf
            ? "This is you. You are signed out, and your keys stop working at once. Your jobs go on."
            : "They are signed out, and their keys stop working at once. Their jobs go on."}
        </p>
      </Action>
    </div>
  );
}
