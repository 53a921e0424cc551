import { useEffect, useState } from "react";

export function abbreviate(address: string): string {
  return address.length > 12 ? `${address.slice(0, 5)}…${address.slice(-5)}` : address;
}

export function ShortAddress({ value }: { value: string }) {
  return <code title={value}>{abbreviate(value)}</code>;
}

/** An address or a hash in full, to be checked or copied. */
export function Address({ value }: { value: string }) {
  const [label, setLabel] = useState("Copy");
  useEffect(() => {
    const timer = setTimeout(() => setLabel("Copy"), 1_500);
    return () => clearTimeout(timer);
  }, [label]);

  const copy = () =>
    navigator.clipboard.writeText(value).then(
      () => setLabel("Copied"),
      () => setLabel("Not allowed"),
    );
  return (
    <span className="address">
      <code>{value}</code>
      {/* Browsers offer no clipboard to a page served over plain HTTP from another host. */}
      {window.isSecureContext && (
        <button type="button" onClick={copy} aria-live="polite">
          {label}
          <span className="visually-hidden"> {abbreviate(value)}</span>
        </button>
      )}
    </span>
  );
}
