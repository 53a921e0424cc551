import type { ReactNode } from "react";

/** A link to another site, such as a rental's page in the explorer. */
export function ExternalLink({ href, children }: { href: string; children: ReactNode }) {
  return (
    <a href={href} target="_blank" rel="noreferrer">
      {children}
    </a>
  );
}
