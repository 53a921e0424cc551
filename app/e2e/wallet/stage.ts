// The local network that the wallet flows share, with a container engine. They check the chain through the CLI.

import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { toUnits } from "../../src/format/decimal";
import { BINARY, startNetwork } from "../network";

const ENGINE = join(dirname(BINARY), "scratch-engine");
const DECIMALS = { SOL: 9, IO: 8, USDC: 6 };

/** In base units. */
export type Holdings = Record<keyof typeof DECIMALS, bigint>;

export const unitsOf = (amount: string, symbol: string) =>
  toUnits(amount, DECIMALS[symbol as keyof Holdings]);

async function startEngine() {
  if (!existsSync(ENGINE)) throw new Error(`${ENGINE} is missing: run \`cargo build --workspace --bins\``);
  const engine = spawn(ENGINE, { stdio: ["pipe", "pipe", "inherit"] });
  const exited = once(engine, "exit");
  for await (const socket of createInterface(engine.stdout)) {
    return { socket, close: () => (engine.stdin.end(), exited) };
  }
  throw new Error("the container engine did not start");
}

export type Stage = Awaited<ReturnType<typeof openStage>>;

export async function openStage(...options: string[]) {
  const engine = await startEngine();
  const network = await startNetwork("--engine", engine.socket, ...options).catch(async (error) => {
    await engine.close();
    throw error;
  });
  const services: ChildProcess[] = [];

  return {
    ...network,
    /** Runs a command until it is killed, or the stage closes. */
    serve(...words: string[]) {
      const service = spawn(BINARY, [...words, "--home", network.home, "--engine", engine.socket], {
        stdio: "ignore",
      });
      services.push(service);
      return service;
    },
    api: async (path: string) => (await fetch(network.url + path)).json(),
    async holdings(wallet: string): Promise<Holdings> {
      const { balances } = await network.ionet("wallet", "show", wallet);
      const entries = Object.keys(DECIMALS).map((symbol) => [symbol, unitsOf(balances[symbol], symbol)]);
      return Object.fromEntries(entries);
    },
    async close() {
      services.forEach((service) => service.kill("SIGKILL"));
      await network.close();
      await engine.close();
    },
  };
}
