import { useQuery } from "@tanstack/react-query";
import { Link } from "wouter";
import { Loaded } from "../../ui/Loaded";
import { Notice } from "../../ui/Notice";
import { infoQuery } from "../api/read";
import { Entrance } from "./Entrance";
import { SignUpForm } from "./SignUpForm";

export function SignUpPage() {
  const info = useQuery(infoQuery);
  const closed = (
    <Notice title="This cloud is by invitation">
      Ask an admin of your team, or whoever runs the cloud, for a link.
    </Notice>
  );
  return (
    <Entrance title="Sign up" lead="Run jobs on rented machines, with credit and no wallet.">
      <Loaded query={info} what="the form">
        {({ open_signup }) => (open_signup ? <SignUpForm /> : closed)}
      </Loaded>
      <p>
        Signed up already? <Link href="/signin">Sign in</Link>
      </p>
    </Entrance>
  );
}
