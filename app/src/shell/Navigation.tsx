import {
  ArrowLeftRight,
  Boxes,
  Clock,
  Coins,
  Cpu,
  Globe,
  Layers,
  LayoutDashboard,
  ReceiptText,
  Rocket,
  Server,
} from "lucide-react";
import { IndexerStatus } from "./IndexerStatus";
import { Sections } from "./Sections";

const GROUPS = {
  Explore: [
    { href: "/", label: "Overview", Icon: LayoutDashboard },
    { href: "/market", label: "Market", Icon: Globe },
    { href: "/devices", label: "Devices", Icon: Cpu },
    { href: "/clusters", label: "Clusters", Icon: Boxes },
    { href: "/epochs", label: "Epochs", Icon: Clock },
    { href: "/inferences", label: "Inferences", Icon: ReceiptText },
    { href: "/transactions", label: "Transactions", Icon: ArrowLeftRight },
    { href: "/token", label: "Token", Icon: Coins },
  ],
  "With a wallet": [
    { href: "/rent", label: "Rent", Icon: Rocket },
    { href: "/stake", label: "Stake", Icon: Layers },
    { href: "/supply", label: "Supply", Icon: Server },
  ],
};

export function Navigation({ onNavigate }: { onNavigate?: () => void }) {
  return (
    <>
      <Sections groups={GROUPS} onNavigate={onNavigate} />
      <IndexerStatus />
    </>
  );
}
