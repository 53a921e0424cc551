import { Address } from "../../ui/Address";
import { Button } from "../../ui/Button";
import { Card } from "../../ui/Card";
import { Fact, Facts } from "../../ui/Facts";
import { api } from "../api/client";
import { useWrite } from "../api/useWrite";
import { Failure } from "../parts/Failure";

export function Deposit() {
  // Asking has the cloud watch the address closely, so the page asks only for someone who means to send.
  const ask = useWrite((_: undefined, headers) => api.POST("/v1/deposit-address", { headers }));
  return (
    <Card
      title="Add credit with USDC or $IO"
      note="Send on Solana, from any wallet or exchange. No memo is needed."
    >
      <p>
        USDC counts one for one, and $IO at the low edge of Pyth’s price when it is credited. This credit can
        be spent on jobs, but never paid back out.
      </p>
      <Failure error={ask.error} />
      {ask.data ? (
        <>
          <div className="code-block" role="status" aria-label="The team’s deposit address">
            <Address value={ask.data.address} />
          </div>
          <p className="note">Send only these tokens. The credit appears once the transfer is finalized.</p>
          <Facts>
            {ask.data.tokens.map(({ symbol, mint }) => (
              <Fact key={mint} label={`${symbol} mint`}>
                <code>{mint}</code>
              </Fact>
            ))}
          </Facts>
        </>
      ) : (
        <div className="row">
          <Button busy={ask.isPending} onClick={() => ask.mutate(undefined)}>
            Show the team’s address
          </Button>
        </div>
      )}
    </Card>
  );
}
