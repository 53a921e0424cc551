import { sentenceCase } from "../../format/units";
import { Badge, type Tone } from "../../ui/Badge";
import type { Schemas } from "../api/client";

export type Job = Schemas["Job"];

const TONES: Record<Job["state"], Tone> = {
  queued: "warning",
  starting: "active",
  running: "active",
  succeeded: "good",
  failed: "bad",
  stopped: "neutral",
};

export const STATES = Object.keys(TONES) as Job["state"][];

export const isLive = ({ state }: Job) => state === "queued" || state === "starting" || state === "running";

export function StateBadge({ state }: Pick<Job, "state">) {
  return <Badge tone={TONES[state]}>{sentenceCase(state)}</Badge>;
}
