import { useLocationProperty } from "wouter/use-browser-location";
import { Notice } from "../../ui/Notice";
import { Entrance } from "./Entrance";
import { SignUpForm } from "./SignUpForm";

export function JoinPage() {
  const invitation = useLocationProperty(() => location.hash.slice(1));
  return (
    <Entrance title="Join a team" lead="An invitation’s link lets one person join.">
      {invitation ? (
        <SignUpForm invitation={invitation} />
      ) : (
        <Notice title="This link is cut short" role="alert">
          Open the whole link, with the part after the #.
        </Notice>
      )}
    </Entrance>
  );
}
