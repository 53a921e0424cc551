import { type SubmitEvent, useState } from "react";
import { flushSync } from "react-dom";
import type { Parsed } from "../chain/units";

export type Values<Fields> = {
  [Name in keyof Fields]: Fields[Name] extends Parsed<infer Value> ? Value : never;
};

/** A form's parsed fields. Their errors show from the first try to submit, which goes to the first of them. */
export function useForm<Fields extends Record<string, Parsed<unknown>>>(fields: Fields) {
  const [isTried, setTried] = useState(false);
  return {
    errorOf: (name: keyof Fields) => (isTried ? fields[name]?.error : undefined),
    onSubmit: (submit: (values: Values<Fields>) => void) => (event: SubmitEvent<HTMLFormElement>) => {
      event.preventDefault();
      const entries = Object.entries(fields);
      const isValid = entries.every(([, { error }]) => error === undefined);
      flushSync(() => setTried(!isValid));
      if (isValid)
        submit(Object.fromEntries(entries.map(([name, { value }]) => [name, value])) as Values<Fields>);
      else event.currentTarget.querySelector<HTMLElement>("[aria-invalid]")?.focus();
    },
  };
}
