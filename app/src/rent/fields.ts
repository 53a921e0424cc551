// The fields that every job's form has.

import type { Parsed } from "../chain/units";
import { reordersText } from "../format/text";

/** A node takes 256 KiB. These two limits keep any job within that, however JSON escapes it. */
const LONGEST_TEXT = 16_000;
const IMAGE = /^[\w.\-/:@[\]]{1,512}$/;

export function parseImage(text: string): Parsed<string> {
  const image = text.trim();
  return IMAGE.test(image) ? { value: image } : { error: "Enter an image’s name, like ghcr.io/you/app:1.2." };
}

export function parseCommand(text: string): Parsed<string> {
  if (text.length > LONGEST_TEXT)
    return { error: `Use at most ${LONGEST_TEXT.toLocaleString("en-US")} characters.` };
  if (text.includes("\0") || /\p{Surrogate}/u.test(text))
    return { error: "This holds a character that is not text." };
  if (reordersText(text))
    return { error: "This holds an invisible character that reorders text. Type it again." };
  return { value: text.trim() };
}

/** `NAME=value` lines, as in a `.env` file. */
export function parseEnv(text: string): Parsed<Record<string, string>> {
  const { error } = parseCommand(text);
  if (error !== undefined) return { error };
  const env = new Map<string, string>();
  for (const [index, line] of text.split(/\r\n?|\n/).entries()) {
    if (/^\s*(#|$)/.test(line)) continue;
    const [, name, value] = /^\s*(?:export\s+)?([A-Za-z_][\w.]*)\s*=(.*)$/s.exec(line) ?? [];
    if (name === undefined || value === undefined)
      return { error: `Line ${index + 1} is not like NAME=value.` };
    if (env.has(name)) return { error: `${name} is set twice.` };
    env.set(name, value.trim().replace(/^(["'])(.*)\1$/s, "$2"));
  }
  return { value: Object.fromEntries(env) };
}
