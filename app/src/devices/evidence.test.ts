import { expect, test } from "vitest";
import { evidence } from "./evidence";

test("a proof is dated, also while a rental suspends proofs", () => {
  expect(evidence({ verdict: "proven", hour: 9, proven_hour: 9 })).toBe("Proven in hour 9");
  expect(evidence({ verdict: "rented", hour: 9, proven_hour: 4 })).toBe("Last proven in hour 4");
});

test.each([
  null,
  { verdict: "failed", hour: 9, proven_hour: 8 },
  { verdict: "absent", hour: 9, proven_hour: 8 },
  { verdict: "rented", hour: 9, proven_hour: null },
  { verdict: "unheard_of", hour: 9, proven_hour: 8 },
])("%j leaves the hardware a claim", (line) => {
  expect(evidence(line)).toBe("Claimed, not proven");
});
