import { useEffect, useEffectEvent, useRef, useState } from "react";
import { explain } from "../chain/failure";
import { count } from "../format/units";
import { Banner } from "../ui/Banner";
import { Card } from "../ui/Card";
import { LogBox } from "./LogBox";
import { KEPT_LINES, type LogLine, readLog } from "./logs";
import { askJob, type JobAccess } from "./node";

const RECONNECT_MS = 2_000;

function useLog(access: JobAccess, isLive: boolean) {
  const [lines, setLines] = useState<LogLine[]>([]);
  const [error, setError] = useState<string>();
  const last = useRef<string>(undefined);

  const read = useEffectEvent(async (signal: AbortSignal) => {
    const query = new URLSearchParams({ follow: `${isLive}`, ...(last.current && { after: last.current }) });
    const { body } = await askJob(access, `/logs?${query}`, { signal });
    setError(undefined);
    if (!body) return;
    await readLog(body, (fresh) => {
      if (signal.aborted || fresh.length === 0) return;
      last.current = fresh.at(-1)?.at;
      setLines((kept) => [...kept, ...fresh].slice(-KEPT_LINES));
    });
  });

  useEffect(() => {
    const stop = new AbortController();
    const follow = async () => {
      do {
        await read(stop.signal).catch((cause) => stop.signal.aborted || setError(explain(cause)));
        await new Promise((wake) => setTimeout(wake, RECONNECT_MS));
      } while (isLive && !stop.signal.aborted);
    };
    void follow();
    return () => stop.abort();
  }, [isLive]);

  return { lines, error };
}

export function LogsCard({ access, isLive }: { access: JobAccess; isLive: boolean }) {
  const { lines, error } = useLog(access, isLive);
  const note =
    lines.length === KEPT_LINES && `The last ${count(KEPT_LINES)} lines. ionet cluster logs gives them all.`;
  return (
    <Card title="Logs" note={note}>
      {error && <Banner tone="warning">{error}</Banner>}
      <LogBox lines={lines} isLive={isLive} />
    </Card>
  );
}
