import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { vectors } from "../../test/vectors";
import { curlOf } from "./endpoint";
import { sealJob, writeSpec } from "./job";
import { parseCommand, parseEnv, parseImage } from "./fields";

const sha256 = (text: string) => createHash("sha256").update(text).digest("hex");
const DRAFT = { image: "busybox", command: "echo é", env: { A: "1" }, port: 80, path: "/" };

test.each(vectors.specs)("a spec has the CLI's bytes and hash (%#)", async (vector) => {
  const draft = { ...vector, env: Object.fromEntries(vector.env), port: vector.port ?? undefined };
  const { spec, hash } = await writeSpec(draft, vector.salt, vector.key);
  expect(spec).toBe(vector.spec);
  expect(Buffer.from(hash).toString("hex")).toBe(vector.hash);
});

test.each(vectors.images)("an image's name is taken only if a node takes it (%#)", ({ image, isValid }) => {
  expect(parseImage(image).error === undefined).toBe(isValid);
});

test("the hash is of the very bytes to send, which hold the API key's hash and not the key", async () => {
  const { job, hash } = await sealJob(DRAFT, "device");
  const [spec = "", key = ""] = [job.spec, job.endpoint?.key];
  expect(Buffer.from(hash).toString("hex")).toBe(sha256(spec));
  expect(JSON.parse(spec).endpoints).toEqual([{ port: 80, key_sha256: sha256(key) }]);
  expect(spec).not.toContain(key);
});

test("the same job never has the same hash", async () => {
  const seal = async () => (await sealJob({ ...DRAFT, port: undefined }, "device")).hash;
  expect(await seal()).not.toEqual(await seal());
});

test("the largest job that the form takes fits a node's limit", async () => {
  const [command = "", env = {}] = [
    parseCommand("\u0001".repeat(16_000)).value,
    parseEnv(`A=${"\u0001".repeat(15_998)}`).value,
  ];
  const { job } = await sealJob({ ...DRAFT, command, env }, "device");
  expect(job.spec?.length).toBeGreaterThan(190_000);
  expect(job.spec?.length).toBeLessThan(vectors.limits.specBytes);
  expect(parseCommand("x".repeat(16_001)).error).toContain("at most");
});

test("variables are read as a .env file has them", () => {
  const { value = {} } = parseEnv('\uFEFF# note\r\nexport A = "x y" \r\n\r\nB=a=b#c\nC=\n__proto__=1');
  expect(JSON.stringify(value)).toBe('{"A":"x y","B":"a=b#c","C":"","__proto__":"1"}');
  expect(parseEnv("A=1\nnonsense").error).toBe("Line 2 is not like NAME=value.");
  expect(parseEnv("A=1\nA=2").error).toBe("A is set twice.");
});

test("what a node would refuse is refused before the payment", () => {
  expect(parseImage(" ghcr.io/a/b@sha256:0f ")).toEqual({ value: "ghcr.io/a/b@sha256:0f" });
  for (const parsed of [parseCommand("a\0"), parseEnv("A=\ud800")]) {
    expect(parsed.error).toBeDefined();
  }
});

test("the curl line keeps a body as one word", () => {
  expect(curlOf({ url: "http://gateway/x", body: `{"q":"it's $(id)"}` }, "KEY")).toContain(
    `--json '{"q":"it'\\''s $(id)"}'`,
  );
});

test("a command or a variable that would read otherwise than it runs is refused", () => {
  expect(parseCommand("echo \u202e; rm x").error).toContain("reorders");
  expect(parseEnv("A=\u2067b").error).toContain("reorders");
});
