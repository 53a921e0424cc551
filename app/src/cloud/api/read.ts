import { queryOptions } from "@tanstack/react-query";
import type { Outcome } from "../../api/failure";
import { publicApi, replyOf } from "./client";

export const PAGE_SIZE = 25;

/** The query for one reply. `key` must hold all that the request depends on. */
export function read<Reply>(key: unknown[], request: () => Promise<Outcome<Reply>>) {
  return queryOptions({ queryKey: key, queryFn: () => replyOf(request()) });
}

export const infoQuery = queryOptions({
  ...read(["info"], () => publicApi.GET("/v1/info")),
  refetchInterval: false,
});
