import { useLayoutEffect, useRef } from "react";
import type { LogLine } from "./logs";
import "./log.css";

const NEAR_THE_END_PX = 24;

/** It follows new lines, unless the reader has scrolled up. */
export function LogBox({ lines, isLive }: { lines: LogLine[]; isLive: boolean }) {
  const box = useRef<HTMLDivElement>(null);
  const isAtEnd = useRef(true);
  useLayoutEffect(() => {
    if (isAtEnd.current) box.current?.scrollTo({ top: box.current.scrollHeight });
  }, [lines]);

  return (
    <div
      ref={box}
      className="log code-block"
      role="log"
      aria-label="The job’s output"
      aria-live="off"
      tabIndex={0}
      onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
        isAtEnd.current = scrollHeight - scrollTop - clientHeight < NEAR_THE_END_PX;
      }}
    >
      {lines.length === 0 && <span className="note">Nothing has been printed{isLive && " yet"}.</span>}
      {lines.map(({ at, stream, text }, index) => (
        <div key={index} data-stream={stream}>
          <time dateTime={at}>{at.slice(11, 19)}</time>
          <span>{text}</span>
        </div>
      ))}
    </div>
  );
}
