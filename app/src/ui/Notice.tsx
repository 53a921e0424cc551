import type { ReactNode } from "react";

interface Props {
  title: string;
  role?: "alert";
  action?: ReactNode;
  children: ReactNode;
}

/** Stands where content would, and says why there is none. */
export function Notice({ title, role, action, children }: Props) {
  return (
    <div className="notice" role={role}>
      <strong>{title}</strong>
      <p className="note">{children}</p>
      {action}
    </div>
  );
}
