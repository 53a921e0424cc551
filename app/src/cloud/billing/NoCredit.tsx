import { Link } from "wouter";
import { isZero } from "../../format/decimal";
import { Banner } from "../../ui/Banner";
import { useAccount } from "../api/account";

/** It shows when the cloud would refuse every new job. */
export function NoCredit() {
  const { credit, held, mayRun } = useAccount();
  const isInDebt = credit.startsWith("-");
  if (!isInDebt && !(isZero(credit) && isZero(held))) return null;
  return (
    <Banner tone="warning">
      The team {isInDebt ? "is in debt" : "has no credit"}, so it cannot start jobs.{" "}
      {mayRun && <Link href="/billing">Add credit</Link>}
    </Banner>
  );
}
