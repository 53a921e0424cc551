import type { Schemas } from "../api/queries";
import { Badge, type Tone } from "../ui/Badge";
import { Noted } from "../ui/Table";

const STATES: Record<Schemas["RentalState"], [string, Tone]> = {
  starting: ["Starting", "warning"],
  running: ["Running", "active"],
  ended: ["Ended", "neutral"],
  closed: ["Closed", "neutral"],
};

const END_REASONS: Record<Schemas["EndReason"], string> = {
  stopped: "Stopped by the renter",
  expired: "Its funded time ran out",
  host_lost: "The host went silent",
  finished: "The job finished",
  replaced: "Replaced by the renter",
  declined: "Declined by the worker",
  unready: "The worker was not ready in time",
  not_started: "Not started by the deadline",
};

/** Of a cluster or a lease. */
export function RentalState({ state, end_reason }: Pick<Schemas["Cluster"], "state" | "end_reason">) {
  const [label, tone] = STATES[state];
  return (
    <Noted note={end_reason && END_REASONS[end_reason]}>
      <Badge tone={tone}>{label}</Badge>
    </Noted>
  );
}
