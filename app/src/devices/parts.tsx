// The pieces that describe a device wherever it appears.

import { Link } from "wouter";
import type { Schemas } from "../api/queries";
import { percent } from "../format/decimal";
import { count } from "../format/units";
import { abbreviate } from "../ui/Address";
import { Badge, type Tone } from "../ui/Badge";
import { Noted } from "../ui/Table";
import { evidence } from "./evidence";

const STATES: Record<Schemas["DeviceState"], [string, Tone]> = {
  available: ["Available", "good"],
  rented: ["Rented", "active"],
  unproven: ["Unproven", "warning"],
  understaked: ["Understaked", "warning"],
  unlisted: ["Unlisted", "neutral"],
  paused: ["Paused", "neutral"],
  retired: ["Retired", "neutral"],
  closed: ["Closed", "neutral"],
};

export function DeviceState({ state }: { state: Schemas["DeviceState"] }) {
  const [label, tone] = STATES[state];
  return <Badge tone={tone}>{label}</Badge>;
}

export function DeviceLink({ address, name }: { address: string; name: string }) {
  return (
    <Link href={`/devices/${address}`}>
      <bdi>{name.trim() || abbreviate(address)}</bdi>
    </Link>
  );
}

interface HardwareProps {
  claim: Pick<Schemas["Device"], "kind" | "class" | "processors">;
  line: Schemas["EpochLine"] | null | undefined;
}

/** A claim of hardware never appears without what backs it. */
export function Hardware({ claim, line }: HardwareProps) {
  return (
    <Noted note={evidence(line)}>
      <span className="tag">{claim.kind.toUpperCase()}</span> {claim.processors} × {claim.class}
    </Noted>
  );
}

const UNKNOWN_COUNTRY = "ZZ";

export function Place({ city, country }: { city: string; country: string }) {
  if (country === UNKNOWN_COUNTRY) return <bdi>{city || "No place given"}</bdi>;
  return (
    <>
      {city && (
        <>
          <bdi>{city}</bdi>,{" "}
        </>
      )}
      {country}
    </>
  );
}

export function Reliability({ hours, good_hours }: Schemas["Reliability"]) {
  if (hours === 0) return <span className="note">No hours yet</span>;
  return (
    <Noted note={`${count(good_hours)} of ${count(hours)} h`}>{percent(`${good_hours}`, `${hours}`)}</Noted>
  );
}
