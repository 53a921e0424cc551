import type { UseQueryResult } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { ApiFailure } from "../api/failure";
import { Notice } from "./Notice";

interface Props<Reply> {
  query: UseQueryResult<Reply>;
  /** What is being fetched, to end "Loading …". */
  what: string;
  children: (reply: Reply) => ReactNode;
}

/** A query's loading and error states. A reply that could not be refreshed stays up, marked as old. */
export function Loaded<Reply>({ query, what, children }: Props<Reply>) {
  // Each refresh of a query with no reply clears its error, which would make the message blink.
  const [lastError, setLastError] = useState(query.error);
  if (query.error && query.error !== lastError) setLastError(query.error);

  if (query.data !== undefined) {
    return (
      <>
        {query.isError && (
          <p className="banner tone-warning" role="status">
            Not updated since {new Date(query.dataUpdatedAt).toLocaleTimeString()}. {query.error.message}
          </p>
        )}
        {children(query.data)}
      </>
    );
  }
  if (query.errorUpdateCount === 0 || !lastError) return <Skeleton what={what} />;

  const isMissing = lastError instanceof ApiFailure && lastError.status === 404;
  const retry = (
    <button type="button" className="button" onClick={() => query.refetch()}>
      {query.isFetching ? "Trying…" : "Try again"}
    </button>
  );
  return (
    <Notice title={`Could not ${isMissing ? "find" : "load"} ${what}`} role="alert" action={retry}>
      {lastError.message}
    </Notice>
  );
}

function Skeleton({ what }: { what: string }) {
  return (
    <div className="skeleton" role="status">
      <span className="visually-hidden">Loading {what}</span>
      <div />
      <div />
      <div />
    </div>
  );
}
