import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { onTestFinished } from "vitest";

const BINARY = process.env.IONET_BIN || resolve(import.meta.dirname, "../../target/debug/ionet");
const SHUTDOWN_MS = 20_000;

/** Runs the demo in a temporary home until the test ends. Gives its API's URL once its story is over. */
export async function runDemo(): Promise<string> {
  if (!existsSync(BINARY)) throw new Error(`${BINARY} is missing: run \`cargo build\`, or set IONET_BIN`);

  const home = await mkdtemp(join(tmpdir(), "ionet-explorer-"));
  const demo = spawn(BINARY, ["demo", "--keep-running", "--home", home], {
    stdio: ["ignore", "pipe", "pipe"],
  });
  let output = "";
  let isRunning = true;
  for (const stream of [demo.stdout, demo.stderr]) stream.on("data", (chunk) => (output += chunk));
  demo.on("error", (error) => (output += error.message));
  const closed = new Promise((done) => demo.on("close", done)).then(() => (isRunning = false));

  onTestFinished(async () => {
    demo.kill("SIGINT");
    const insist = setTimeout(() => demo.kill("SIGKILL"), SHUTDOWN_MS);
    await closed;
    clearTimeout(insist);
    await rm(home, { recursive: true, force: true });
  }, 2 * SHUTDOWN_MS);

  while (isRunning) {
    const summary = await readJsonIfWritten(join(home, "demo.json"));
    if (summary) return summary.api_url;
    await sleep(250);
  }
  throw new Error(`the demo exited before its story was over:\n${output}`);
}

async function readJsonIfWritten(path: string): Promise<{ api_url: string } | undefined> {
  try {
    return JSON.parse(await readFile(path, "utf8"));
  } catch {
    return undefined;
  }
}
