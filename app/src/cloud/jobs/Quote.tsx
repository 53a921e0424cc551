import { ApiFailure } from "../../api/failure";
import { compare, dollars, times } from "../../format/decimal";
import { plural } from "../../format/units";
import { Banner } from "../../ui/Banner";
import { Fact, Facts } from "../../ui/Facts";
import { useAccount } from "../api/account";
import { api, replyOf, type Schemas } from "../api/client";
import { Dollars } from "../parts/Dollars";

/** The cloud queues a job that meets one of these. `is_shortage` in crates/rent/src/error.rs is the contract. */
const SHORTAGES = ["NotEnoughOffers", "DeviceOccupied", "NodeUnreachable", "AboveCeiling", "OverBudget"];

interface Quote {
  plan?: Schemas["Plan"];
  /** Why there is no plan. */
  shortage?: string;
}

export async function fetchQuote(job: unknown): Promise<Quote> {
  try {
    return { plan: await replyOf(api.POST("/v1/plans", { body: { job } })) };
  } catch (error) {
    if (error instanceof ApiFailure && SHORTAGES.includes(error.code ?? ""))
      return { shortage: error.message };
    throw error;
  }
}

export function QuoteFacts({ plan, shortage }: Quote) {
  const { credit } = useAccount();
  if (!plan) {
    return (
      <>
        <Banner tone="warning" title="No machine can take it now.">
          {shortage}
        </Banner>
        <p>
          The job will wait in the queue, at no cost, for up to 7 days. It starts without asking again, at a
          price that is not known yet. To limit that, give it a budget.
        </p>
      </>
    );
  }
  const isShort = credit.startsWith("-") || compare(credit, plan.first_deposit) < 0;
  return (
    <>
      <Facts>
        <Fact label={plan.devices.length > 1 ? plural(plan.devices.length, "machine") : "Machine"}>
          {plan.class}
        </Fact>
        <Fact label="An hour, before fees">
          <Dollars value={plan.hourly} />
        </Fact>
        {plan.hours > 1 && (
          <Fact label={`All ${plural(plan.hours, "hour")}, at that price`}>
            <Dollars value={times(plan.hourly, plan.hours)} />
          </Fact>
        )}
        <Fact label="Held from your credit at first">
          <Dollars value={plan.first_deposit} />
        </Fact>
      </Facts>
      <p className="note">
        What is held and not billed comes back. No machine is reserved: if this one is taken first, the job
        gets the cheapest other that matches.
        {plan.most_hourly &&
          ` On another machine, or after a rise, an hour may cost up to ${dollars(plan.most_hourly)}.`}
      </p>
      {isShort && (
        <Banner tone="warning">
          You have <Dollars value={credit} /> of credit, which is too little. The job cannot start unless
          other jobs give back enough of theirs.
        </Banner>
      )}
    </>
  );
}
