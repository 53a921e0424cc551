import { useQuery } from "@tanstack/react-query";
import {
  CircleUser,
  CreditCard,
  HardDrive,
  KeyRound,
  Lock,
  LogOut,
  Rocket,
  Users,
  Webhook,
} from "lucide-react";
import { Sections } from "../shell/Sections";
import { Button } from "../ui/Button";
import { accountQuery } from "./api/account";
import { replaceSession } from "./api/client";

const WORK = [
  { href: "/jobs", label: "Jobs", Icon: Rocket },
  { href: "/volumes", label: "Volumes", Icon: HardDrive },
  { href: "/secrets", label: "Secrets", Icon: Lock },
];
const ACCOUNT = [
  { href: "/billing", label: "Billing", Icon: CreditCard },
  { href: "/keys", label: "Keys", Icon: KeyRound },
  { href: "/team", label: "Team", Icon: Users },
  { href: "/webhooks", label: "Webhooks", Icon: Webhook, isForAdmins: true },
  { href: "/profile", label: "Profile", Icon: CircleUser },
];

export function Navigation({ onNavigate }: { onNavigate?: () => void }) {
  const { data: account } = useQuery(accountQuery);
  const allowed = ACCOUNT.filter(({ isForAdmins }) => !isForAdmins || account?.scope === "admin");
  return (
    <>
      <Sections groups={{ Work: WORK, Account: allowed }} onNavigate={onNavigate} />
      <div className="signed-in">
        <strong>{account?.name}</strong>
        <span className="note">{account?.email}</span>
        <Button small onClick={() => replaceSession(undefined)}>
          <LogOut /> Sign out
        </Button>
      </div>
    </>
  );
}
