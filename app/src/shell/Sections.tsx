import type { LucideIcon } from "lucide-react";
import { Link, useLocation } from "wouter";

interface Props {
  groups: Record<string, { href: string; label: string; Icon: LucideIcon }[]>;
  onNavigate?: () => void;
}

export function Sections({ groups, onNavigate }: Props) {
  const [path] = useLocation();
  const section = `/${path.split("/")[1]}`;
  return (
    <nav className="sections" aria-label="Sections">
      {Object.entries(groups).map(([group, links]) => (
        <div key={group} role="group" aria-label={group}>
          <span aria-hidden>{group}</span>
          {links.map(({ href, label, Icon }) => (
            <Link
              key={href}
              href={href}
              aria-current={href === section ? "page" : undefined}
              onClick={onNavigate}
            >
              <Icon /> {label}
            </Link>
          ))}
        </div>
      ))}
    </nav>
  );
}
