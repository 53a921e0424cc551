import { useEffect, useState } from "react";
import { LogBox } from "../../rent/LogBox";
import { Banner } from "../../ui/Banner";
import { Card } from "../../ui/Card";
import { Skeleton } from "../../ui/Loaded";
import { api, replyOf } from "../api/client";
import { type Tail, UNREAD, withPage } from "./logTail";
import { isLive, type Job } from "./state";

const WAIT_SECONDS = 25;
const PAUSE_MS = 300;
const RETRY_MS = 3_000;

const sleep = (ms: number) => new Promise((wake) => setTimeout(wake, ms));

function useLog(job: string) {
  const [tail, setTail] = useState<Tail>();
  const [error, setError] = useState<Error>();

  useEffect(() => {
    const stop = new AbortController();
    const { signal } = stop;
    async function follow() {
      let known = UNREAD;
      while (!known.isComplete && !signal.aborted) {
        try {
          const query = { cursor: known.cursor, wait: known.cursor < 0 ? 0 : WAIT_SECONDS };
          known = withPage(
            known,
            await replyOf(api.GET("/v1/jobs/{job}/logs", { params: { path: { job }, query }, signal })),
          );
          setTail(known);
          setError(undefined);
        } catch (cause) {
          if (signal.aborted) return;
          setError(cause as Error);
          await sleep(RETRY_MS);
        }
        // A browser has six connections to a site for all its tabs, so a hidden tab waits on none.
        do await sleep(PAUSE_MS);
        while (document.hidden && !signal.aborted);
      }
    }
    void follow();
    return () => stop.abort();
  }, [job]);

  return { tail, error };
}

export function LogCard({ job }: { job: Job }) {
  const { tail, error } = useLog(job.id);
  const note = tail?.lacksStart && (
    <>
      This is only its end. <code>ionet cluster logs {job.id}</code> gives it all.
    </>
  );
  return (
    <Card title="Log" note={note}>
      {error && <Banner tone="warning">{error.message} Trying again.</Banner>}
      {tail ? <LogBox lines={tail.lines} isLive={isLive(job)} /> : !error && <Skeleton what="the log" />}
    </Card>
  );
}
