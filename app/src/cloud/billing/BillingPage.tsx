import { useQuery } from "@tanstack/react-query";
import { useSearchParams } from "wouter";
import { Fact, Figures } from "../../ui/Facts";
import { Page } from "../../ui/Page";
import { Tabs } from "../../ui/Tabs";
import { useAccount } from "../api/account";
import { infoQuery } from "../api/read";
import { Dollars } from "../parts/Dollars";
import { CardPayment } from "./CardPayment";
import { Deposit } from "./Deposit";
import { Ledger } from "./Ledger";
import { Payments, PaymentNews } from "./Payments";
import { Usage } from "./Usage";

export function BillingPage() {
  const { credit, held, mayRun, isAdmin } = useAccount();
  const takesCards = useQuery(infoQuery).data?.takes_cards;
  const [search] = useSearchParams();
  const paid = search.get("paid");
  const tabs = [
    { id: "usage", label: "Usage", content: <Usage /> },
    { id: "ledger", label: "Ledger", content: <Ledger /> },
    ...(takesCards ? [{ id: "payments", label: "Card payments", content: <Payments /> }] : []),
  ];
  return (
    <Page title="Billing" lead="Jobs are paid from the team’s credit, at what the network bills and no more.">
      {paid && <PaymentNews id={paid} />}
      <Figures wide>
        <Fact
          label="Credit"
          note={credit.startsWith("-") ? "A debt. No job can start until it is paid." : "Free to spend."}
        >
          <Dollars value={credit} />
        </Fact>
        <Fact label="Held" note="Set aside for jobs. What they do not use comes back.">
          <Dollars value={held} />
        </Fact>
      </Figures>
      {mayRun && (
        <div className={isAdmin && takesCards ? "side-by-side" : undefined}>
          {isAdmin && takesCards && <CardPayment />}
          <Deposit />
        </div>
      )}
      <Tabs label="Where the money went" tabs={tabs} />
    </Page>
  );
}
