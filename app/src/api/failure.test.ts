import { expect, test } from "vitest";
import { bodyOf } from "./failure";

const failed = (status: number, error: unknown) =>
  bodyOf(Promise.resolve({ error, response: new Response(null, { status }) }));

test("the indexer's own message is kept, and a refusal is not worth repeating", async () => {
  const error = { error: { name: "NotFound", message: "no device has this address" } };
  await expect(failed(404, error)).rejects.toMatchObject({ message: error.error.message, isRefusal: true });
});

test("a proxy's error page becomes its status", async () => {
  await expect(failed(502, "<h1>Bad gateway</h1>")).rejects.toMatchObject({
    message: "The indexer answered with status 502.",
    isRefusal: false,
  });
});

test("a lost connection is worth another try", async () => {
  await expect(bodyOf(Promise.reject(new TypeError("Failed to fetch")))).rejects.toMatchObject({
    message: "The indexer did not answer.",
    isRefusal: false,
  });
});
