import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { cache } from "../../api/cache";
import type { Outcome } from "../../api/failure";
import { replyOf } from "./client";
import { IdempotencyKeys } from "./idempotency";

export type Send<Contents, Reply> = (
  contents: Contents,
  headers: { "Idempotency-Key": string },
) => Promise<Outcome<Reply>>;

/** A write that happens once, however often the same contents are sent. All that is on the page is then read again. */
export function useWrite<Contents, Reply>(send: Send<Contents, Reply>, onDone?: (reply: Reply) => unknown) {
  const [keys] = useState(() => new IdempotencyKeys());
  const mutation = useMutation({
    async mutationFn(contents: Contents) {
      const key = keys.keyFor(contents);
      const reply = await replyOf(send(contents, { "Idempotency-Key": key }));
      keys.markAnswered(key);
      await onDone?.(reply);
      void cache.invalidateQueries();
      return reply;
    },
  });
  return {
    ...mutation,
    /** This is for a form that is opened anew. */
    startOver() {
      keys.forgetAnswered();
      mutation.reset();
    },
  };
}
