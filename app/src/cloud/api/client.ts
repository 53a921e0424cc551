import createClient from "openapi-fetch";
import { ApiFailure, bodyOf, type Outcome } from "../../api/failure";
import type { components, paths } from "../../generated/cloud";
import { newIdempotencyKey } from "./idempotency";
import { session, setSession } from "./session";

export type Schemas = components["schemas"];

export const bearer = (token: string) => ({ Authorization: `Bearer ${token}` });

/** This sends no token of its own accord, so a wrong password ends no session. */
export const publicApi = createClient<paths>();

export const api = createClient<paths>();
api.use({
  onRequest({ request }) {
    request.headers.set("Authorization", `Bearer ${session.get().token}`);
  },
  onResponse({ request, response }) {
    // A late refusal of an earlier token says nothing about the present one.
    const isPresent = request.headers.get("Authorization") === `Bearer ${session.get().token}`;
    if (response.status === 401 && isPresent) setSession({ hasExpired: true });
  },
});

/** The API's messages are clauses. One that starts with a key's name, like `max_price`, keeps its case. */
export function sentence(clause: string): string {
  const capitalised = clause.replace(/^[a-z](?=[a-z']*[ :])/, (letter) => letter.toUpperCase());
  return /[.?!]$/.test(capitalised) ? capitalised : `${capitalised}.`;
}

/** The reply's body, or an `ApiFailure` whose message is a sentence. */
export async function replyOf<Reply>(request: Promise<Outcome<Reply>>): Promise<Reply> {
  try {
    return await bodyOf(request, "The cloud");
  } catch (error) {
    throw error instanceof ApiFailure
      ? new ApiFailure(sentence(error.message), error.status, error.code)
      : error;
  }
}

/** A failure is not reported: the browser has forgotten the token, and it expires by itself. */
export function revoke(token: string) {
  const headers = { ...bearer(token), "Idempotency-Key": newIdempotencyKey() };
  publicApi.POST("/v1/signout", { headers, keepalive: true }).catch(() => undefined);
}

/** Signs in with that token, or out with none. The token that it replaces is revoked. */
export function replaceSession(token: string | undefined) {
  const earlier = session.get().token;
  setSession({ token });
  if (earlier && earlier !== token) revoke(earlier);
}
