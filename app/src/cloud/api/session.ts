import { cache } from "../../api/cache";
import { record } from "../../wallet/storage";
import { createStore } from "../../wallet/store";

interface Session {
  token?: string;
  /** The cloud refused the last token, as opposed to the reader signing out. */
  hasExpired?: boolean;
}

const saved = record<string>("cloud.session");

export const session = createStore<Session>({ token: saved.read() });

function adopt(next: Session) {
  if (next.token === session.get().token) return;
  // One team's replies must never show under another's name.
  cache.removeQueries();
  session.set(next);
}

/** In a browser that stores nothing, the session lasts for the page. */
export function setSession(next: Session) {
  saved.write(next.token);
  adopt(next);
}

// Signing in or out in one tab does so in all.
addEventListener("storage", () => adopt({ token: saved.read() }));
