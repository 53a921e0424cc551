import { type Parsed, parsePositive, typed } from "../../chain/units";
import { hasHiddenCharacter } from "../../format/text";

const SHORTEST_PASSWORD = 10;

export function parseName(text: string): Parsed<string> {
  const name = text.trim();
  if (name === "") return { error: "Enter a name." };
  return hasHiddenCharacter(name)
    ? { error: "This holds an invisible character. Type it again." }
    : { value: name };
}

export function required(text: string, error: string): Parsed<string> {
  return text === "" ? { error } : { value: text };
}

/** An empty field is left out of the request. */
export function optional<Value>(
  text: string,
  parse: (text: string) => Parsed<Value>,
): Parsed<Value | undefined> {
  return text.trim() === "" ? { value: undefined } : parse(text);
}

export function parseEmail(text: string): Parsed<string> {
  const email = text.trim();
  return /^\S+@\S+$/.test(email) ? { value: email } : { error: "Enter an email address." };
}

export function parseNewPassword(text: string): Parsed<string> {
  return [...text].length < SHORTEST_PASSWORD
    ? { error: `Use at least ${SHORTEST_PASSWORD} characters.` }
    : { value: text };
}

/** An amount over zero, as the decimal string that the API takes. */
export function parseDollars(text: string, decimals = 2): Parsed<string> {
  const { value, error } = parsePositive(text.trim().replace(/^\$/, ""), decimals);
  return value === undefined ? { error } : { value: typed(value, decimals) };
}
