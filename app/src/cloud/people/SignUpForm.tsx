import { useState } from "react";
import { useLocation } from "wouter";
import { Button } from "../../ui/Button";
import { TextField } from "../../ui/Field";
import { useForm } from "../../wallet/useForm";
import { publicApi, replaceSession, type Schemas } from "../api/client";
import { useWrite } from "../api/useWrite";
import { Failure } from "../parts/Failure";
import { optional, parseEmail, parseName, parseNewPassword } from "../parts/fields";

/** With an invitation it joins that team, and without one it makes a team. */
export function SignUpForm({ invitation }: { invitation?: string }) {
  const [, navigate] = useLocation();
  const [email, setEmail] = useState("");
  const [password, setPassword] = useState("");
  const [team, setTeam] = useState("");
  const form = useForm({
    email: parseEmail(email),
    password: parseNewPassword(password),
    team: optional(team, parseName),
    invitation: { value: invitation },
  });
  const signUp = useWrite(
    (body: Schemas["SignUp"], headers) => publicApi.POST("/v1/signup", { body, headers }),
    ({ token }) => {
      replaceSession(token);
      // This also takes the invitation out of the tab's history.
      navigate("/jobs", { replace: true });
    },
  );

  return (
    <form className="card" noValidate onSubmit={form.onSubmit(signUp.mutate)}>
      <TextField
        label="Email"
        type="email"
        autoComplete="username"
        hint="You sign in with it. The cloud sends no mail."
        value={email}
        onChange={setEmail}
        error={form.errorOf("email")}
      />
      <TextField
        label="Password"
        type="password"
        autoComplete="new-password"
        hint={
          invitation
            ? "If you have signed up here before, give that password. Otherwise choose one of at least 10 characters."
            : "At least 10 characters."
        }
        value={password}
        onChange={setPassword}
        error={form.errorOf("password")}
      />
      {!invitation && (
        <TextField
          label="Team name"
          hint="Optional. Without one, it is your email."
          value={team}
          onChange={setTeam}
          error={form.errorOf("team")}
        />
      )}
      <Failure error={signUp.error} />
      <Button variant="primary" type="submit" busy={signUp.isPending}>
        {invitation ? "Join the team" : "Sign up"}
      </Button>
    </form>
  );
}
