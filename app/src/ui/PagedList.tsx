import { type UseQueryOptions, useQuery } from "@tanstack/react-query";
import { type ReactNode, useRef } from "react";
import { useLocation, useSearchParams } from "wouter";
import { useHistoryState } from "wouter/use-browser-location";
import { Loaded } from "./Loaded";

interface Props<Reply, Row> {
  what: string;
  /** The URL parameter that keeps this list's place. Two lists on a page need one each. */
  parameter?: string;
  query: (cursor?: string) => UseQueryOptions<Reply, Error, Reply, unknown[]>;
  /** Where the list is in the reply. */
  list: (reply: Reply) => ListPage<Row>;
  empty: ReactNode;
  children: (rows: Row[]) => ReactNode;
}

interface ListPage<Row> {
  items: Row[];
  next?: string | null;
}

/** The API's cursors only go forward, so the browser's history keeps those already passed, by list. */
type Trails = Record<string, string[] | undefined>;

/** One page of a list at a time, so that a refresh costs one request however long the list is. */
export function PagedList<Reply, Row>(props: Props<Reply, Row>) {
  const { what, parameter = "cursor", query, list, empty, children } = props;
  const [path, navigate] = useLocation();
  const [search] = useSearchParams();
  const trails = useHistoryState<Trails | null>();
  const top = useRef<HTMLDivElement>(null);

  const cursor = search.get(parameter) ?? undefined;
  const passed = trails?.[parameter];
  const page = useQuery({ ...query(cursor), select: list });
  const next = page.data?.next;

  function turnTo(target: string | undefined, trail: string[] | undefined) {
    const changed = new URLSearchParams(search);
    if (target) changed.set(parameter, target);
    else changed.delete(parameter);
    navigate(changed.size > 0 ? `${path}?${changed}` : path, { state: { ...trails, [parameter]: trail } });
    top.current?.focus({ preventScroll: true });
    top.current?.scrollIntoView();
  }

  return (
    <div ref={top} tabIndex={-1} className="paged-list">
      <Loaded query={page} what={what}>
        {({ items }) => (items.length > 0 ? children(items) : empty)}
      </Loaded>
      {(cursor || next) && (
        <nav className="pager" aria-label={`Pages of ${what}`}>
          <button
            type="button"
            className="button"
            disabled={!cursor}
            onClick={() => turnTo(passed?.at(-1), passed?.length ? passed.slice(0, -1) : undefined)}
          >
            {cursor && !passed?.length ? "First page" : "Previous"}
          </button>
          <button
            type="button"
            className="button"
            disabled={!next}
            onClick={() => turnTo(next ?? undefined, cursor ? [...(passed ?? []), cursor] : [])}
          >
            Next
          </button>
        </nav>
      )}
    </div>
  );
}
