import { Menu } from "lucide-react";
import { type ComponentType, type ReactNode, Suspense, useEffect, useRef, useState } from "react";
import { Link, useLocation } from "wouter";
import { IconButton } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Skeleton } from "../ui/Loaded";
import { CrashBoundary } from "./CrashBoundary";
import { ThemeButton } from "./ThemeButton";

interface Site {
  name: string;
  Navigation: ComponentType<{ onNavigate?: () => void }>;
}

interface Props extends Site {
  search?: ReactNode;
  tools?: ReactNode;
  /** These stand above every page. */
  notices?: ReactNode;
  children: ReactNode;
}

/** The layout that the explorer and the cloud share. */
export function Frame({ name, Navigation, search, tools, notices, children }: Props) {
  const [path] = useLocation();
  const main = useRef<HTMLElement>(null);
  const shownPath = useRef(path);
  const traversedTo = useRef<string>(undefined);

  useEffect(() => {
    const remember = () => (traversedTo.current = location.pathname);
    // Captured, so that it runs before the router's own listener.
    addEventListener("popstate", remember, { capture: true });
    return () => removeEventListener("popstate", remember, { capture: true });
  }, []);

  // No page loads on a change of route, so readers and keyboards have to be led to the new content.
  useEffect(() => {
    if (shownPath.current === path) return;
    shownPath.current = path;
    main.current?.focus({ preventScroll: true });
    // Going back or forward, the browser restores the place itself.
    if (traversedTo.current !== path) window.scrollTo(0, 0);
    traversedTo.current = undefined;
  }, [path]);

  return (
    <div className="shell">
      <a className="skip-link button button-primary" href="#content">
        Skip to content
      </a>
      <aside className="sidebar" aria-label="Site">
        <Brand name={name} />
        <Navigation />
      </aside>
      <header className="topbar">
        <div className="topbar-start">
          <MenuButton name={name} Navigation={Navigation} />
          <Brand name={name} />
        </div>
        {search}
        <div className="topbar-tools">
          <ThemeButton />
          {tools}
        </div>
      </header>
      <main id="content" className="stack" ref={main} tabIndex={-1}>
        {notices}
        <CrashBoundary key={path}>
          <Suspense fallback={<Skeleton what="the page" />}>{children}</Suspense>
        </CrashBoundary>
      </main>
      <footer className="colophon note">
        <span>An open GPU marketplace on Solana. Independent of io.net, and unaudited.</span>
        <a href="/openapi.json">API description</a>
      </footer>
    </div>
  );
}

export function Brand({ name }: { name: string }) {
  return (
    <Link href="/" className="brand">
      <img src="/icon.svg" alt="" width={26} height={26} />
      {name}
    </Link>
  );
}

function MenuButton({ name, Navigation }: Site) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <IconButton label="Menu" onClick={() => setOpen(true)}>
        <Menu />
      </IconButton>
      {isOpen && (
        <Dialog drawer title={name} onClose={() => setOpen(false)}>
          <Navigation onNavigate={() => setOpen(false)} />
        </Dialog>
      )}
    </>
  );
}
