import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium, type Page } from "playwright-core";
import { onTestFinished } from "vitest";

const NAMES = ["chromium", "chromium-browser", "google-chrome"];

function findChromium(): string {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const onPath = NAMES.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync);
  const found = process.env.CHROMIUM_BIN || onPath;
  if (!found) throw new Error("Chromium is not on PATH: install it, or set CHROMIUM_BIN");
  return found;
}

export interface Visit {
  page: Page;
  /** Uncaught exceptions and console errors, which include breaches of the content security policy. */
  errors: string[];
  /** The origin of every request that the page made. */
  origins: Set<string>;
}

/** Opens a headless browser until the test ends. */
export async function openBrowser(): Promise<Visit> {
  const browser = await chromium.launch({
    executablePath: findChromium(),
    args: ["--disable-gpu", "--disable-quic"],
  });
  onTestFinished(() => browser.close());

  const visit: Visit = { page: await browser.newPage(), errors: [], origins: new Set() };
  visit.page.on("pageerror", (error) => visit.errors.push(error.message));
  visit.page.on("console", (message) => {
    if (message.type() === "error") visit.errors.push(`${message.text()} (${message.location().url})`);
  });
  visit.page.on("request", (request) => visit.origins.add(new URL(request.url()).origin));
  return visit;
}
