// IO Cloud's pages, on one network with one worker. The tests run in order, and share the team that the first one makes.

import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Browser, BrowserContext, Page } from "playwright-core";
import { afterAll, beforeAll, expect, test } from "vitest";
import { launchBrowser, watch } from "./browser";
import { IMAGE } from "./wallet/rent";
import { openStage, type Stage } from "./wallet/stage";
import { inspect, PATIENTLY, press, see } from "./wallet/steps";

const FLOW_MS = 600_000;
const PASSWORD = "correct horse battery";
const MARKUP = "<img src=x onerror=alert(1)>";

let stage: Stage;
let browser: Browser;
let admin: BrowserContext;
let cloud: string;
let key: string;

beforeAll(async () => {
  stage = await openStage("--workers", "1");
  cloud = JSON.parse(await readFile(join(stage.home, "network.json"), "utf8")).cloud_url;
  browser = await launchBrowser();
  admin = await browser.newContext();
}, FLOW_MS);

afterAll(async () => {
  await browser?.close();
  await stage?.close();
}, FLOW_MS);

/** Opens a tab, and closes it afterwards. Chromium logs each refused request, so `expected` matches those that the steps cause. */
async function visit(
  context: BrowserContext,
  path: string,
  steps: (page: Page) => Promise<void>,
  expected?: RegExp,
) {
  const { page, errors, origins } = watch(await context.newPage());
  page.setDefaultTimeout(PATIENTLY.timeout);
  try {
    await page.goto(new URL(path, cloud).href);
    await steps(page);
  } catch (cause) {
    throw new Error(`the page says:\n${await page.locator("body").innerText()}`, { cause });
  } finally {
    await page.close();
  }
  expect(errors.filter((error) => !expected?.test(error))).toEqual([]);
  return origins;
}

const flow = (name: string, run: () => Promise<unknown>) => test(name, { timeout: FLOW_MS }, run);
const fill = (page: Page, label: string, text: string) => page.getByLabel(label, { exact: true }).fill(text);
const follow = (page: Page, name: string) => page.getByRole("link", { name, exact: true }).first().click();
const confirm = (page: Page, name: string) => press(page.getByRole("dialog"), name);
const shownOnce = (page: Page, name: string) =>
  page.getByRole("region", { name }).locator("code").innerText();
const withKey = (path: string) => fetch(cloud + path, { headers: { Authorization: `Bearer ${key}` } });
const itemsOf = async (path: string) => (await (await withKey(path)).json()).items;

async function download(page: Page, button: string | RegExp) {
  const [saved] = await Promise.all([page.waitForEvent("download"), press(page, button)]);
  return readFile(await saved.path(), "utf8");
}

async function giveCredentials(page: Page, email: string, password = PASSWORD) {
  await fill(page, "Email", email);
  await fill(page, "Password", password);
}

flow("someone signs up, and adds credit by card", () =>
  visit(admin, "/", async (page) => {
    await see(page, "New here?");
    await inspect(page, "cloud-sign-in");
    await follow(page, "Sign up");
    await fill(page, "Team name", "Lab");
    await giveCredentials(page, "ada@example.com");
    await inspect(page, "cloud-sign-up");
    await press(page, "Sign up");
    await follow(page, "Add credit");
    await press(page, "Pay by card");
    await press(page, "Pay $25.00");
    await see(page, "Your payment of $25.00 was added");
    await see(page.getByRole("banner"), "$25.00");
  }),
);

flow("a double click makes one key, which the API takes", () =>
  visit(admin, "/keys", async (page) => {
    await press(page, "Make a key");
    await fill(page, "Name", "laptop");
    await fill(page, "Spending limit", "10.50");
    await inspect(page, "cloud-new-key");
    await page.getByRole("button", { name: "Make the key" }).dblclick();
    key = await shownOnce(page, "Your new key");
    await see(page, "of $10.50");
    await inspect(page, "cloud-keys");
    expect(await (await withKey("/v1/account")).json()).toMatchObject({
      name: "Lab",
      credit: "25",
      scope: "run",
    });

    await page.reload();
    await see(page, "of $10.50");
    expect(await page.getByRole("rowheader").count()).toBe(1);
    expect(await page.content()).not.toContain(key);
  }),
);

flow("a lost reply and a double click start one job", async () => {
  const steps = async (page: Page) => {
    await fill(page, "Image", IMAGE);
    await fill(page, "Command", 'seq 5000; echo "$WORD"; echo 42 > /tmp/answer.txt; echo kept > /data/note');
    await fill(page, "Budget", "1.50");
    await fill(page, "Name", "answer");
    await fill(page, "Variables", `WORD=${MARKUP}`);
    await fill(page, "Outputs", "/tmp/answer.txt");
    await fill(page, "Volume", "/data");
    await inspect(page, "cloud-new-job");
    await press(page, "See the price");
    await see(page, "An hour, before fees");
    await inspect(page, "cloud-price");

    await page.route("**/v1/jobs", (route) => route.fetch().then(() => route.abort()), { times: 1 });
    await press(page, "Start the job");
    await see(page, "The cloud did not answer.");
    await page.getByRole("button", { name: "Start the job" }).dblclick();
    await page.waitForURL(/\/jobs\/job_/);
  };
  await visit(admin, "/jobs/new", steps, /ERR_FAILED/);
  expect(await itemsOf("/v1/jobs")).toHaveLength(1);
});

flow("a new tab has the job's result, the end of its log, and its output", async () => {
  await expect.poll(async () => (await itemsOf("/v1/jobs"))[0].ended_at, PATIENTLY).not.toBeNull();
  const origins = await visit(admin, "/jobs", async (page) => {
    await follow(page, "answer");
    await see(page.locator(".page-title"), "Succeeded");
    await see(page.getByRole("log"), MARKUP);
    await see(page, "This is only its end.");
    expect(await page.getByRole("log").locator("time").count()).toBeLessThanOrEqual(1_000);
    expect(await download(page, /^Download .*answer\.txt$/)).toBe("42\n");
    await inspect(page, "cloud-job");
    expect(await page.getByRole("link", { name: "in the explorer" }).getAttribute("href")).toContain(
      `${stage.url}/clusters/`,
    );
  });
  expect([...origins]).toEqual([cloud]);
});

flow("a pasted job file serves a public endpoint until it is stopped", () =>
  visit(
    admin,
    "/jobs/new",
    async (page) => {
      const command = "echo serving; exec busybox httpd -f -p 8080";
      const file = `image: ${IMAGE}\nhours: 2\ngrace: 1s\ncommand: ${command}\nports: [{port: 8080, public: true}]\n`;
      await page.getByRole("radio", { name: "Job file" }).check();
      await fill(page, "The job file’s text", file);
      await press(page, "See the price");
      // The one worker may not be back on offer yet.
      await press(page, /^(Start|Queue) the job$/);
      await see(page.getByRole("log"), /^serving$/);
      await see(page, "Port 8080");
      await inspect(page, "cloud-job-running");
      await press(page, "Stop");
      await confirm(page, "Stop the job");
      await see(page.locator(".page-title"), "Stopped");
      await see(page, "no output files");
      await follow(page, "Jobs");
      await see(page.getByRole("table"), "Succeeded");
      await inspect(page, "cloud-jobs");
    },
    /status of 409.*\/v1\/plans/,
  ),
);

flow("billing shows where the money went, and refunds the card", () =>
  visit(admin, "/billing?by=name", async (page) => {
    await see(page.getByRole("table"), "answer");
    expect(await download(page, /^Export CSV/)).toMatch(/^"name","amount"\s[^]*"answer",0\.\d+/);
    await press(page, "Show the team’s address");
    await see(page, "USDC mint");
    await inspect(page, "cloud-billing");
    await page.getByRole("tab", { name: "Card payments" }).click();
    await press(page, /^Refund the payment/);
    await fill(page, "Amount to refund", "5.25");
    await confirm(page, "Refund it");
    await see(page.getByRole("table"), "$5.25");
    await page.getByRole("tab", { name: "Ledger" }).click();
    await see(page, "Refund to the card");
    await see(page, "In the explorer");
    await inspect(page, "cloud-ledger");
  }),
);

flow("a volume is downloaded, and deleted once that is confirmed", () =>
  visit(admin, "/volumes", async (page) => {
    expect(await download(page, "Download answer.tar")).toContain("kept\n");
    await inspect(page, "cloud-volumes");
    await press(page, "Delete answer");
    expect(await itemsOf("/v1/volumes")).toHaveLength(1);
    await confirm(page, "Delete");
    await see(page, "No volumes yet");
  }),
);

flow("an admin sets a secret, and when credit counts as low", () =>
  visit(admin, "/secrets", async (page) => {
    await press(page, "Set a secret");
    await fill(page, "Name", "HF_TOKEN");
    await fill(page, "Value", "hf_123");
    await confirm(page, "Save it");
    await see(page.getByRole("table"), "HF_TOKEN");
    await inspect(page, "cloud-secrets");
    await follow(page, "Webhooks");
    await press(page, "Set low credit");
    await fill(page, "Under", "7");
    await confirm(page, "Save it");
    await see(page, "$7.00");
    await inspect(page, "cloud-webhooks");
  }),
);

flow("an invited viewer sees the jobs, and cannot start one", async () => {
  let link = "";
  await visit(admin, "/team", async (page) => {
    await press(page, "Invite someone");
    await page.getByRole("radio", { name: /^Viewer/ }).check();
    await confirm(page, "Make the link");
    link = await shownOnce(page, "The invitation’s link");
    await see(page, "Withdraw");
    await inspect(page, "cloud-team");
  });
  // They have a team of their own already, so they have to choose when they next sign in.
  await fetch(`${cloud}/v1/signup`, {
    method: "POST",
    body: JSON.stringify({ email: "bob@example.com", password: PASSWORD, team: "Home" }),
  });
  await visit(await browser.newContext(), link, async (page) => {
    await giveCredentials(page, "bob@example.com");
    await inspect(page, "cloud-join");
    await press(page, "Join the team");
    await see(page.getByRole("table"), "answer");
    expect(await page.getByRole("link", { name: /New job|Webhooks/ }).count()).toBe(0);
    await page.goto(`${cloud}/jobs/new`);
    await see(page, "A viewer cannot start jobs");
  });
});

flow("someone in two teams chooses one, and signs out", async () =>
  visit(await browser.newContext(), "/team", async (page) => {
    await giveCredentials(page, "bob@example.com");
    await press(page, "Sign in");
    await page.getByLabel("Team").selectOption({ label: "Home" });
    await press(page, "Open this team");
    await see(page, "Everyone in Home");
    await press(page, "Sign out");
    await page.reload();
    await see(page, "New here?");
  }),
);

flow("a changed password ends the other sign-ins, which come back to their page", async () => {
  const steps = async (page: Page) => {
    await see(page, "of $10.50");
    await visit(await browser.newContext(), "/profile", async (other) => {
      await giveCredentials(other, "ada@example.com");
      await press(other, "Sign in");
      await press(other, "Change password");
      await fill(other, "Present password", PASSWORD);
      await fill(other, "New password", `new ${PASSWORD}`);
      await confirm(other, "Change it");
      await see(other, "Your password is changed");
      await inspect(other, "cloud-profile");
    });
    await page.reload();
    await giveCredentials(page, "ada@example.com", `new ${PASSWORD}`);
    await press(page, "Sign in");
    await see(page, "of $10.50");
  };
  await visit(admin, "/keys", steps, /status of 401/);
});

flow("a revoked key stops working", () =>
  visit(admin, "/keys", async (page) => {
    await press(page, "Revoke laptop");
    await confirm(page, "Revoke");
    await see(page, "No keys yet");
    expect((await withKey("/v1/account")).status).toBe(401);
  }),
);
