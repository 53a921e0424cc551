import type { ReactNode } from "react";

export type Tone = "good" | "bad" | "warning" | "active" | "neutral";

export function Badge({ tone, children }: { tone: Tone; children: ReactNode }) {
  return <span className={`badge tone-${tone}`}>{children}</span>;
}
