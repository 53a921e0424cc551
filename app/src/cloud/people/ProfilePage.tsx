import { useState } from "react";
import { Banner } from "../../ui/Banner";
import { Card } from "../../ui/Card";
import { Fact, Facts } from "../../ui/Facts";
import { TextField } from "../../ui/Field";
import { Page } from "../../ui/Page";
import { useAccount } from "../api/account";
import { api, publicApi, replaceSession } from "../api/client";
import { Action } from "../parts/Action";
import { parseNewPassword, required } from "../parts/fields";
import { ROLES } from "./roles";
import { TeamChoice } from "./TeamChoice";

export function ProfilePage() {
  const { email, name, scope, teams } = useAccount();
  const [isChanged, setChanged] = useState(false);
  const role = ROLES.find((one) => one.scope === scope);
  return (
    <Page title="Profile">
      <div className="stack narrow">
        {isChanged && (
          <Banner tone="good">Your password is changed, and your other sign-ins have ended.</Banner>
        )}
        <Card>
          <Facts>
            <Fact label="Email">{email}</Fact>
            <Fact label="Team">{name}</Fact>
            <Fact label="Role">{role?.label}</Fact>
          </Facts>
          <div className="row">
            <ChangePassword onDone={() => setChanged(true)} />
            {teams.length > 1 && <SwitchTeam />}
          </div>
        </Card>
      </div>
    </Page>
  );
}

function ChangePassword({ onDone }: { onDone: () => void }) {
  const [present, setPresent] = useState("");
  const [next, setNext] = useState("");
  return (
    <Action
      label="Change password"
      title="Change your password"
      confirm="Change it"
      fields={{
        password: required(present, "Enter your present password."),
        new_password: parseNewPassword(next),
      }}
      send={(body, headers) => api.PUT("/v1/password", { body, headers })}
      onDone={() => {
        setPresent("");
        setNext("");
        onDone();
      }}
    >
      {(errorOf) => (
        <>
          <p>This signs you out everywhere else. Your API keys keep working.</p>
          <TextField
            label="Present password"
            type="password"
            autoComplete="current-password"
            value={present}
            onChange={setPresent}
            error={errorOf("password")}
          />
          <TextField
            label="New password"
            type="password"
            autoComplete="new-password"
            hint="At least 10 characters."
            value={next}
            onChange={setNext}
            error={errorOf("new_password")}
          />
        </>
      )}
    </Action>
  );
}

function SwitchTeam() {
  const { id, email, teams } = useAccount();
  const [team, setTeam] = useState(teams.find((other) => other.id !== id)?.id ?? id);
  const [password, setPassword] = useState("");
  return (
    <Action
      label="Switch team"
      title="Switch to another team"
      confirm="Switch"
      fields={{
        email: { value: email ?? "" },
        account: { value: team },
        password: required(password, "Enter your password."),
      }}
      send={(body, headers) => publicApi.POST("/v1/signin", { body, headers })}
      onDone={({ token }) => replaceSession(token)}
    >
      {(errorOf) => (
        <>
          <TeamChoice teams={teams} value={team} onChange={setTeam} />
          <TextField
            label="Password"
            type="password"
            autoComplete="current-password"
            value={password}
            onChange={setPassword}
            error={errorOf("password")}
          />
        </>
      )}
    </Action>
  );
}
