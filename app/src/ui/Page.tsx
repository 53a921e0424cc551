import { type ReactNode, useEffect } from "react";
import { Link } from "wouter";

interface Props {
  title: string;
  lead?: ReactNode;
  /** The list that a detail page belongs to. */
  parent?: { href: string; label: string };
  badge?: ReactNode;
  children: ReactNode;
}

export function Page({ title, lead, parent, badge, children }: Props) {
  useEffect(() => {
    document.title = `${title} · ionet explorer`;
  }, [title]);
  return (
    <>
      <header className="page-header">
        {parent && (
          <Link className="page-parent" href={parent.href}>
            <span aria-hidden>←</span> {parent.label}
          </Link>
        )}
        <div className="page-title">
          <h1>
            <bdi>{title}</bdi>
          </h1>
          {badge}
        </div>
        {lead && <div className="page-lead">{lead}</div>}
      </header>
      {children}
    </>
  );
}
