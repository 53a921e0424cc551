import type { ReactNode } from "react";
import { Brand } from "../../shell/Frame";
import { ThemeButton } from "../../shell/ThemeButton";
import { Page } from "../../ui/Page";

/** The layout of the pages that need no sign-in. */
export function Entrance({ title, lead, children }: { title: string; lead?: string; children: ReactNode }) {
  return (
    <div className="entrance">
      <header className="row">
        <Brand name="IO Cloud" />
        <ThemeButton />
      </header>
      <main className="stack">
        <Page title={title} lead={lead}>
          {children}
        </Page>
      </main>
    </div>
  );
}
