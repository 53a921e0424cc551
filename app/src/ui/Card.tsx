import { type ReactNode, useId } from "react";

interface Props {
  title: string;
  note?: ReactNode;
  aside?: ReactNode;
  children: ReactNode;
}

export function Card({ title, note, aside, children }: Props) {
  const heading = useId();
  return (
    <section className="card" aria-labelledby={heading}>
      <header className="card-header">
        <div>
          <h2 id={heading}>{title}</h2>
          {note && <p className="note">{note}</p>}
        </div>
        {aside}
      </header>
      {children}
    </section>
  );
}
