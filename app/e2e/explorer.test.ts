import createClient from "openapi-fetch";
import type { Locator } from "playwright-core";
import { expect, test } from "vitest";
import { bodyOf } from "../src/api/failure";
import type { paths } from "../src/generated/api";
import { openBrowser } from "./browser";
import { runDemo } from "./demo";

// Only a hang reaches these.
const PATIENCE = { timeout: 60_000 };
const WHOLE_TEST_MS = 600_000;

/** The amounts as a visitor reads them, less their separators and symbols. */
async function amountsIn(scope: Locator): Promise<string[]> {
  return (await scope.locator("data").allInnerTexts()).map((text) => text.replace(/[^\d.]/g, ""));
}

const trimmed = (amount: string) => (amount.includes(".") ? amount.replace(/\.?0*$/, "") : amount);

async function expectAmounts(scope: Locator, amounts: string[]) {
  await expect.poll(() => amountsIn(scope), PATIENCE).toEqual(amounts.map(trimmed));
}

test("the explorer shows the demo's story as the API tells it", { timeout: WHOLE_TEST_MS }, async () => {
  const { page, errors, origins } = await openBrowser();
  const url = await runDemo();
  const { GET } = createClient<paths>({ baseUrl: url });
  const open = (section: string) => page.getByRole("navigation").getByRole("link", { name: section }).click();
  const rowFor = (href: string) => page.getByRole("row").filter({ has: page.locator(`a[href="${href}"]`) });

  const served = await page.goto(url);
  expect(served?.headers()["content-security-policy"], "the binary lacks the app").toContain(
    "script-src 'self'",
  );

  const { total, circulating, emitted, staked, burned } = await bodyOf(GET("/v1/supply"));
  expect(trimmed(burned)).not.toBe("0");
  const supply = page.getByRole("region", { name: "$IO supply" }).locator(".figures");
  await expectAmounts(supply, [total, circulating, emitted, staked, burned]);
  const { vaults } = await bodyOf(GET("/v1/reconciliation"));
  const sums = vaults.flatMap((vault) => [vault.indexed, vault.chain, vault.donated]);
  await expectAmounts(page.getByRole("table", { name: "Vaults" }), sums);
  await page.getByText("All match").waitFor();

  await open("Devices");
  const { items: devices } = await bodyOf(GET("/v1/devices"));
  expect(devices).toHaveLength(3);
  for (const { address, name, kind, stake, latest } of devices) {
    const row = rowFor(`/devices/${address}`);
    await expectAmounts(row, [stake.total]);
    const text = await row.innerText();
    for (const part of [name, kind.toUpperCase(), latest?.why]) expect(text).toContain(part);
    expect(text.includes("Claimed, not proven")).toBe(!latest?.proven_hour);
  }

  await open("Epochs");
  const { items: epochs } = await bodyOf(GET("/v1/epochs"));
  const first = epochs.findLast(({ verdicts }) => verdicts?.proven === 2 && verdicts.failed === 1);
  if (!first) throw new Error("no epoch has two proven devices and a failed one");
  await expectAmounts(rowFor(`/epochs/${first.hour}`), [first.awarded, first.emission]);
  await rowFor(`/epochs/${first.hour}`).getByRole("link").click();
  const { lines } = await bodyOf(GET("/v1/epochs/{hour}", { params: { path: { hour: first.hour } } }));
  expect(lines.items).toHaveLength(3);
  for (const { device, verdict, reward } of lines.items) {
    const row = rowFor(`/devices/${device}`);
    await expectAmounts(row, [reward]);
    const expected = verdict === "proven" ? /CPU.*Proven in hour/s : /Claimed, not proven.*Failed/s;
    expect(await row.innerText()).toMatch(expected);
  }

  await open("Rentals");
  const rental = (await bodyOf(GET("/v1/clusters"))).items.find(({ end_reason }) => end_reason === "stopped");
  if (!rental) throw new Error("no rental was stopped");
  const rentalRow = rowFor(`/rentals/${rental.address}`);
  await expectAmounts(rentalRow, [rental.deposit, rental.paid, rental.fees, rental.refund]);
  expect(await rentalRow.innerText()).toContain("Stopped by the renter");

  // Loaded afresh, so that the indexer has to serve a route of the app's.
  await page.goto(`${url}/rentals/${rental.address}`);
  await page.getByRole("table", { name: "Nodes" }).getByRole("link").click();
  await page.getByRole("table", { name: "Recent hours" }).waitFor();
  await rentalRow.waitFor();

  expect(errors).toEqual([]);
  expect([...origins]).toEqual([new URL(url).origin]);
});
