// From the form's text to the API's job.

import { type Parsed, parseCount } from "../../chain/units";
import { parseCommand, parseEnv, parseImage } from "../../rent/fields";
import type { Values } from "../../wallet/useForm";
import { optional, parseDollars, parseName } from "../parts/fields";

const MOST_HOURS = 8_784;

export const BLANK = {
  image: "",
  command: "",
  machine: "",
  hours: "1",
  budget: "",
  name: "",
  outputs: "",
  volume: "",
  env: "",
  secrets: "",
  port: "",
};
export type Draft = typeof BLANK;

function parsePath(text: string): Parsed<string> {
  const path = text.trim();
  return path.startsWith("/") ? { value: path } : { error: "Start the path with a /, like /data." };
}

function parsePaths(text: string): Parsed<string[]> {
  const paths = text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);
  return paths.every((path) => path.startsWith("/"))
    ? { value: paths }
    : { error: "Start each path with a /, like /tmp/out." };
}

export function parseDraft(draft: Draft) {
  const lacksName = draft.volume.trim() !== "" && draft.name.trim() === "";
  const name: Parsed<string | undefined> = lacksName
    ? { error: "A volume belongs to the job’s name, so enter one." }
    : optional(draft.name, parseName);
  return {
    image: parseImage(draft.image),
    command: optional(draft.command, parseCommand),
    machine: optional(draft.machine, parseCommand),
    hours: parseCount(draft.hours, 1, MOST_HOURS),
    budget: optional(draft.budget, parseDollars),
    name,
    outputs: optional(draft.outputs, parsePaths),
    volume: optional(draft.volume, parsePath),
    env: optional(draft.env, parseEnv),
    secrets: optional(draft.secrets, (text) => ({ value: text.split(/[\s,]+/).filter(Boolean) })),
    port: optional(draft.port, (text) => parseCount(text, 1, 65_535)),
  };
}

/** The keys of a job file. */
export function jobOf({ port, ...keys }: Values<ReturnType<typeof parseDraft>>) {
  return { ...keys, ports: port === undefined ? undefined : [{ port, public: true }] };
}
