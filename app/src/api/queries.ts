import { queryOptions } from "@tanstack/react-query";
import createClient from "openapi-fetch";
import type { components, paths } from "../generated/api";
import { bodyOf } from "./failure";

export type Schemas = components["schemas"];

const { GET } = createClient<paths, "application/json">();
const PAGE_SIZE = 25;
/** A reconciliation makes the indexer read every vault from the chain. */
const RECONCILE_MS = 30_000;

function read<Reply>(queryKey: unknown[], request: () => Promise<{ data?: Reply; response: Response }>) {
  return queryOptions({ queryKey, queryFn: () => bodyOf(request()) });
}

export const health = read(["health"], () => GET("/healthz"));
export const network = read(["network"], () => GET("/v1/network"));
export const supply = read(["supply"], () => GET("/v1/supply"));
export const reconciliation = queryOptions({
  ...read(["reconciliation"], () => GET("/v1/reconciliation")),
  refetchInterval: RECONCILE_MS,
  staleTime: RECONCILE_MS,
});

export const devices = (cursor?: string) =>
  read(["devices", cursor], () => GET("/v1/devices", { params: { query: { cursor, limit: PAGE_SIZE } } }));

export const device = (address: string) =>
  read(["device", address], () => GET("/v1/devices/{address}", { params: { path: { address } } }));

export const epochs = (cursor?: string) =>
  read(["epochs", cursor], () => GET("/v1/epochs", { params: { query: { cursor, limit: PAGE_SIZE } } }));

export const epoch = (hour: number, cursor?: string) =>
  read(["epoch", hour, cursor], () =>
    GET("/v1/epochs/{hour}", { params: { path: { hour }, query: { cursor, limit: PAGE_SIZE } } }),
  );

export const clusters = (cursor?: string, device?: string) =>
  read(["clusters", cursor, device], () =>
    GET("/v1/clusters", { params: { query: { cursor, device, limit: PAGE_SIZE } } }),
  );

export const cluster = (address: string, cursor?: string) =>
  read(["cluster", address, cursor], () =>
    GET("/v1/clusters/{address}", { params: { path: { address }, query: { cursor, limit: PAGE_SIZE } } }),
  );
