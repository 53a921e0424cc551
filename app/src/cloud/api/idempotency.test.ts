import { expect, test } from "vitest";
import { IdempotencyKeys } from "./idempotency";

test("contents that are changed and changed back get their first key", () => {
  const keys = new IdempotencyKeys();
  const first = keys.keyFor({ amount: "5" });
  expect(keys.keyFor({ amount: "6" })).not.toBe(first);
  expect(keys.keyFor({ amount: "5" })).toBe(first);
});

test("a second click that comes after the answer gets the same key", () => {
  const keys = new IdempotencyKeys();
  const first = keys.keyFor("viewer");
  keys.markAnswered(first);
  expect(keys.keyFor("viewer")).toBe(first);
});

test("a form that is opened again forgets only the keys that were answered", () => {
  const keys = new IdempotencyKeys();
  const answered = keys.keyFor("viewer");
  const lost = keys.keyFor("admin");
  keys.markAnswered(answered);
  keys.forgetAnswered();
  expect(keys.keyFor("viewer")).not.toBe(answered);
  expect(keys.keyFor("admin")).toBe(lost);
});
