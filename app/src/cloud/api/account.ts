import { createContext, use } from "react";
import { api, type Schemas } from "./client";
import { read } from "./read";

export const accountQuery = read(["account"], () => api.GET("/v1/account"));

export const AccountContext = createContext<Schemas["Account"] | undefined>(undefined);

export function useAccount() {
  const account = use(AccountContext);
  if (!account) throw new Error("this page needs a sign-in");
  return { ...account, mayRun: account.scope !== "read", isAdmin: account.scope === "admin" };
}
