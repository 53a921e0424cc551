import { type ReactNode, useEffect, useRef } from "react";
import { Link, useLocation } from "wouter";
import { CrashBoundary } from "./CrashBoundary";
import { IndexerStatus } from "./IndexerStatus";

const SECTIONS = [
  { href: "/", label: "Overview" },
  { href: "/devices", label: "Devices" },
  { href: "/epochs", label: "Epochs" },
  { href: "/rentals", label: "Rentals" },
];

export function Shell({ children }: { children: ReactNode }) {
  const [path] = useLocation();
  const main = useRef<HTMLElement>(null);
  const shownPath = useRef(path);

  // No page loads on a change of route, so readers and keyboards have to be led to the new content.
  useEffect(() => {
    if (shownPath.current === path) return;
    shownPath.current = path;
    main.current?.focus({ preventScroll: true });
    window.scrollTo(0, 0);
  }, [path]);

  const section = `/${path.split("/")[1]}`;
  return (
    <>
      <a className="skip-link button" href="#content">
        Skip to content
      </a>
      <header className="masthead">
        <div className="column">
          <Link href="/" className="brand">
            <img src="/icon.svg" alt="" width={26} height={26} />
            ionet <span>explorer</span>
          </Link>
          <nav aria-label="Sections">
            {SECTIONS.map(({ href, label }) => (
              <Link key={href} href={href} aria-current={href === section ? "page" : undefined}>
                {label}
              </Link>
            ))}
          </nav>
          <div className="masthead-tools">
            <IndexerStatus />
          </div>
        </div>
      </header>
      <main id="content" className="column" ref={main} tabIndex={-1}>
        <CrashBoundary key={path}>{children}</CrashBoundary>
      </main>
      <footer className="column colophon note">
        <span>An open GPU marketplace on Solana. Independent of io.net, and unaudited.</span>
        <a href="/openapi.json">API description</a>
      </footer>
    </>
  );
}
