import { type ReactNode, useEffect, useRef } from "react";
import { Address } from "../../ui/Address";
import { Card } from "../../ui/Card";

/** A new secret. It has no close button, which the second half of a double click could hit. */
export function ShownOnce({
  title,
  secret,
  children,
}: {
  title: string;
  secret: string;
  children: ReactNode;
}) {
  const box = useRef<HTMLDivElement>(null);
  useEffect(() => box.current?.focus(), [secret]);
  return (
    <div ref={box} tabIndex={-1}>
      <Card title={title} note="Copy it now. Once you leave this page, it is not shown again.">
        <div className="code-block">
          <Address value={secret} />
        </div>
        {children}
      </Card>
    </div>
  );
}
