// The end of a job's log, which is all that the page holds.

import { KEPT_LINES, type LogLine, shownLine } from "../../rent/logs";
import type { Schemas } from "../api/client";

const TAIL_BYTES = 128 << 10;
/** The cloud ends a page at about this size, so a page this long may have far more behind it. */
const FULL_PAGE_BYTES = 256 << 10;

export interface Tail {
  lines: LogLine[];
  /** Where to read next. A negative one counts from the end. */
  cursor: number;
  lacksStart: boolean;
  isComplete: boolean;
}

export const UNREAD: Tail = { lines: [], cursor: -TAIL_BYTES, lacksStart: false, isComplete: false };

export function withPage(tail: Tail, page: Schemas["LogPage"]): Tail {
  const isFromEnd = tail.cursor < 0;
  const fresh = page.lines.map((line) =>
    shownLine(line.node > 0 ? { ...line, text: `[node ${line.node}] ${line.text}` } : line),
  );
  const lines = isFromEnd ? fresh : [...tail.lines, ...fresh];
  // Lines that would be dropped at once are not worth fetching.
  const isBehind = !isFromEnd && page.cursor - tail.cursor >= FULL_PAGE_BYTES;
  return {
    lines: lines.slice(-KEPT_LINES),
    cursor: isBehind ? UNREAD.cursor : page.cursor,
    lacksStart: tail.lacksStart || lines.length > KEPT_LINES || (isFromEnd && page.cursor > TAIL_BYTES),
    isComplete: page.is_complete,
  };
}
