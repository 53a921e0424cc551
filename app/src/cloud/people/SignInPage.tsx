import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { Link } from "wouter";
import { Banner } from "../../ui/Banner";
import { Button } from "../../ui/Button";
import { TextField } from "../../ui/Field";
import { useStore } from "../../wallet/store";
import { useForm } from "../../wallet/useForm";
import { bearer, publicApi, replaceSession, replyOf, revoke, type Schemas } from "../api/client";
import { infoQuery } from "../api/read";
import { session } from "../api/session";
import { useWrite } from "../api/useWrite";
import { Failure } from "../parts/Failure";
import { parseEmail, required } from "../parts/fields";
import { Entrance } from "./Entrance";
import { TeamChoice } from "./TeamChoice";

export function SignInPage() {
  const { hasExpired } = useStore(session);
  const info = useQuery(infoQuery);
  const [email, setEmail] = useState("");
  const [password, setPassword] = useState("");
  const [teams, setTeams] = useState<Schemas["Team"][]>();
  const [team, setTeam] = useState<string>();

  const form = useForm({
    email: parseEmail(email),
    password: required(password, "Enter your password."),
    account: { value: team },
  });
  const signIn = useWrite(
    (body: Schemas["SignIn"], headers) => publicApi.POST("/v1/signin", { body, headers }),
    async ({ token }) => {
      if (team) return replaceSession(token);
      // Only a token can list someone's teams, and each token is for one team.
      const account = await replyOf(publicApi.GET("/v1/account", { headers: bearer(token) }));
      if (account.teams.length < 2) return replaceSession(token);
      revoke(token);
      setTeams(account.teams);
      setTeam(account.id);
    },
  );

  function changeEmail(text: string) {
    setEmail(text);
    setTeams(undefined);
    setTeam(undefined);
  }

  return (
    <Entrance title="Sign in">
      {hasExpired && <Banner tone="neutral">Your sign-in has ended. Sign in again to go on.</Banner>}
      <form className="card" noValidate onSubmit={form.onSubmit(signIn.mutate)}>
        <TextField
          label="Email"
          type="email"
          autoComplete="username"
          value={email}
          onChange={changeEmail}
          error={form.errorOf("email")}
        />
        <TextField
          label="Password"
          type="password"
          autoComplete="current-password"
          value={password}
          onChange={setPassword}
          error={form.errorOf("password")}
        />
        {teams && team && <TeamChoice autoFocus teams={teams} value={team} onChange={setTeam} />}
        <Failure error={signIn.error} />
        <Button variant="primary" type="submit" busy={signIn.isPending}>
          {teams ? "Open this team" : "Sign in"}
        </Button>
      </form>
      {info.data?.open_signup && (
        <p>
          New here? <Link href="/signup">Sign up</Link>
        </p>
      )}
      <p className="note">
        {info.data?.open_signup === false && "People join this cloud by invitation. "}
        If you have forgotten your password, ask whoever runs this cloud to reset it.
      </p>
    </Entrance>
  );
}
