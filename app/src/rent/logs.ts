// A job's log, as a node streams it: a JSON object to a line.

import { printableJson } from "../format/text";

export const KEPT_LINES = 1_000;
/** A host is a stranger, and could send one line without end. */
const LONGEST_RECORD = 1 << 20;
const LONGEST_SHOWN = 4_000;
// eslint-disable-next-line no-control-regex
const TERMINAL_CODES = /\u001b\[[0-9;?]*[ -/]*[@-~]/g;

export interface LogLine {
  at: string;
  stream: string;
  text: string;
}

/** The line as a terminal would leave it, without colours and cut to a length that a page can hold. */
export function shownLine({ at, stream, text }: LogLine): LogLine {
  const plain = String(text).replace(TERMINAL_CODES, "").trimEnd();
  // A progress bar draws itself again after each carriage return.
  const last = plain.slice(plain.lastIndexOf("\r") + 1);
  return {
    at: String(at),
    stream: String(stream),
    text: last.length > LONGEST_SHOWN ? `${last.slice(0, LONGEST_SHOWN)}…` : last,
  };
}

const parse = (record: string) => shownLine(printableJson(JSON.parse(record)));

/** Gives the whole lines of each chunk as it comes. */
export async function readLog(
  body: ReadableStream<Uint8Array>,
  take: (lines: LogLine[]) => void,
): Promise<void> {
  const [reader, decoder] = [body.getReader(), new TextDecoder()];
  let rest = "";
  try {
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      const records = (rest + decoder.decode(chunk.value, { stream: true })).split("\n");
      rest = records.pop() ?? "";
      if (rest.length > LONGEST_RECORD) throw new Error("The node sent a line that is too long.");
      take(records.filter(Boolean).slice(-KEPT_LINES).map(parse));
    }
  } finally {
    reader.cancel().catch(() => undefined);
  }
}
