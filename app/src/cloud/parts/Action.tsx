import { type ReactNode, useId, useState } from "react";
import { createPortal } from "react-dom";
import type { Parsed } from "../../chain/units";
import { Button } from "../../ui/Button";
import { Dialog } from "../../ui/Dialog";
import { useForm, type Values } from "../../wallet/useForm";
import { type Send, useWrite } from "../api/useWrite";
import { Failure } from "./Failure";

type AnyFields = Record<string, Parsed<unknown>>;

interface Props<Fields extends AnyFields, Reply> {
  label: string;
  /** This tells screen readers which row's button it is. */
  subject?: string;
  title: string;
  confirm: string;
  variant?: "primary" | "danger";
  fields?: Fields;
  send: Send<Values<Fields>, Reply>;
  onDone?: (reply: Reply) => unknown;
  children: ReactNode | ((errorOf: (name: keyof Fields) => string | undefined) => ReactNode);
}

/** A button for one write, which asks first in a dialog. */
export function Action<Fields extends AnyFields, Reply>(props: Props<Fields, Reply>) {
  const { label, subject, title, confirm, variant, fields = {} as Fields, send, onDone, children } = props;
  const [isOpen, setOpen] = useState(false);
  const id = useId();
  const form = useForm(fields);
  const write = useWrite(send, async (reply) => {
    await onDone?.(reply);
    setOpen(false);
  });

  function open() {
    write.startOver();
    setOpen(true);
  }
  const close = () => setOpen(false);

  const actions = (
    <>
      <Button onClick={close}>Cancel</Button>
      <Button variant={variant ?? "primary"} type="submit" form={id} busy={write.isPending}>
        {confirm}
      </Button>
    </>
  );
  const dialog = isOpen && (
    <Dialog title={title} onClose={close} actions={actions}>
      <form id={id} className="stack" noValidate onSubmit={form.onSubmit(write.mutate)}>
        {typeof children === "function" ? children(form.errorOf) : children}
        <Failure error={write.error} />
      </form>
    </Dialog>
  );
  return (
    <>
      <Button
        variant={variant}
        small={subject !== undefined}
        aria-label={subject && `${label} ${subject}`}
        onClick={open}
      >
        {label}
      </Button>
      {/* Inside a table's cell, the dialog would take on the cell's alignment. */}
      {createPortal(dialog, document.body)}
    </>
  );
}
