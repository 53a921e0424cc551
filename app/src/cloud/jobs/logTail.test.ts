import { expect, test } from "vitest";
import { KEPT_LINES } from "../../rent/logs";
import { UNREAD, withPage } from "./logTail";

const page = (cursor: number, ...texts: string[]) => ({
  cursor,
  is_complete: false,
  lines: texts.map((text) => ({ at: "2027-01-01T00:00:00Z", stream: "stdout" as const, node: 0, text })),
});

test("a short log is whole, and grows", () => {
  const tail = withPage(withPage(UNREAD, page(80, "one\n")), page(160, "two\n"));
  expect(tail).toMatchObject({ lines: [{ text: "one" }, { text: "two" }], cursor: 160, lacksStart: false });
});

test("a long log is known to lack its start", () => {
  expect(withPage(UNREAD, page(50_000_000, "last")).lacksStart).toBe(true);
});

test("only the last lines are kept", () => {
  const tail = withPage(
    withPage(UNREAD, page(80, "first")),
    page(90_000, ...Array(KEPT_LINES).fill("later")),
  );
  expect(tail.lines).toHaveLength(KEPT_LINES);
  expect(tail).toMatchObject({ lacksStart: true, cursor: 90_000 });
});

test("a reader that falls behind skips to the end, and shows no line twice", () => {
  const behind = withPage(withPage(UNREAD, page(80, "one")), page(1_000_000, "two"));
  expect(behind.cursor).toBeLessThan(0);
  expect(withPage(behind, page(1_000_080, "two", "three")).lines).toMatchObject([
    { text: "two" },
    { text: "three" },
  ]);
});
