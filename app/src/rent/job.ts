// The job that a booking runs. crates/job/src/spec.rs is the contract.

import { type Address, getBase16Decoder, type ReadonlyUint8Array } from "@solana/kit";
import { record } from "../wallet/storage";

const SPEC_VERSION = 1;

export interface JobDraft {
  image: string;
  /** A line for `sh -c`, or empty for the image's own. */
  command: string;
  env: Record<string, string>;
  port?: number;
  /** A path that the endpoint answers, to try it with. */
  path: string;
}

/** Only the browser that booked a job has this. The chain has its hash. */
export interface SavedJob {
  device: string;
  image: string;
  /** These are the very bytes that were hashed. They hold the variables, so they go when the rental has ended. */
  spec?: string;
  endpoint?: { port: number; key: string; path: string };
  /** This tells when no booking can need the job any more. The deadline is in decimal text. */
  booking?: { network: string; cluster: Address; startDeadline: string };
}

const hex = (bytes: ReadonlyUint8Array) => getBase16Decoder().decode(bytes);
const randomHex = (bytes: number) => hex(crypto.getRandomValues(new Uint8Array(bytes)));

async function sha256(text: string): Promise<Uint8Array> {
  return new Uint8Array(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text)));
}

export const savedJob = (specHash: ReadonlyUint8Array | string) =>
  record<SavedJob>(`job.${typeof specHash === "string" ? specHash : hex(specHash)}`);

/** The text that a node gets, which is byte for byte what the CLI would write, and its hash. */
export async function writeSpec({ image, command, env, port }: JobDraft, salt: string, apiKey: string) {
  const spec = JSON.stringify({
    version: SPEC_VERSION,
    salt,
    image,
    command: command ? ["sh", "-c", command] : [],
    env: Object.fromEntries(Object.entries(env).sort(([a], [b]) => (a < b ? -1 : 1))),
    secrets: {},
    has_inputs: false,
    outputs: [],
    endpoints: port === undefined ? [] : [{ port, key_sha256: hex(await sha256(apiKey)) }],
  });
  return { spec, hash: await sha256(spec) };
}

export async function sealJob(draft: JobDraft, device: string): Promise<{ job: SavedJob; hash: Uint8Array }> {
  const { image, port, path } = draft;
  const key = randomHex(24);
  const { spec, hash } = await writeSpec(draft, randomHex(32), key);
  return {
    job: { device, image, spec, endpoint: port === undefined ? undefined : { port, key, path } },
    hash,
  };
}
