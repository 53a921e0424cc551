import { useQuery } from "@tanstack/react-query";
import * as api from "../api/queries";
import { remainder } from "../format/decimal";
import { Amount } from "../ui/Amount";
import { Breakdown } from "../ui/Breakdown";
import { Card } from "../ui/Card";
import { Fact, Figures } from "../ui/Facts";
import { Loaded } from "../ui/Loaded";

const FIGURES = [
  { key: "total", label: "Total", note: "All that exists" },
  { key: "circulating", label: "Circulating", note: "Neither vaulted nor staked" },
  { key: "emitted", label: "Emitted", note: "Awarded to suppliers" },
  { key: "staked", label: "Staked", note: "Behind devices" },
  { key: "burned", label: "Burned", note: "From fees and slashes" },
] as const;

export function SupplyCard() {
  const query = useQuery(api.supply);
  return (
    <Card title="$IO supply">
      <Loaded query={query} what="the supply">
        {(supply) => (
          <>
            <Figures>
              {FIGURES.map(({ key, label, note }) => (
                <Fact key={key} label={label} note={note}>
                  <Amount value={supply[key]} />
                </Fact>
              ))}
            </Figures>
            <Breakdown
              symbol="IO"
              parts={[
                { label: "Circulating", amount: supply.circulating },
                { label: "Staked", amount: supply.staked },
                {
                  label: "Emission vault",
                  amount: remainder(supply.total, [supply.circulating, supply.staked]),
                },
              ]}
            />
          </>
        )}
      </Loaded>
    </Card>
  );
}
