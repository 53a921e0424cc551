import { type ReactNode, useState } from "react";
import { TEMPLATES } from "../../rent/templates";
import { ChoiceCards } from "../../ui/Choice";
import { TextArea, TextField } from "../../ui/Field";
import { useForm } from "../../wallet/useForm";
import { required } from "../parts/fields";
import { BLANK, type Draft, jobOf, parseDraft } from "./draft";

interface Props {
  /** The other form stays mounted, so that looking at it loses nothing that was typed. */
  hidden: boolean;
  onSubmit: (job: unknown) => void;
  children: ReactNode;
}

const OPTIONS = TEMPLATES.map(({ id, name, detail }) => ({ value: id, label: name, detail }));
const EXAMPLE = "name: hello\nimage: busybox:1.37\nhours: 1\ncommand: echo hello";

export function JobForm({ hidden, onSubmit, children }: Props) {
  const [template, setTemplate] = useState("image");
  const [draft, setDraft] = useState(BLANK);
  const form = useForm(parseDraft(draft));
  if (hidden) return null;

  const bind = (name: keyof Draft) => ({
    value: draft[name],
    onChange: (text: string) => setDraft({ ...draft, [name]: text }),
    error: form.errorOf(name),
    spellCheck: false,
    autoCapitalize: "off",
  });
  function startFrom(id: string) {
    const chosen = TEMPLATES.find((one) => one.id === id);
    if (!chosen) return;
    const { image, command, env, port, needsGpu } = chosen;
    setTemplate(id);
    setDraft({ ...draft, image, command, env, port, machine: draft.machine || (needsGpu ? "gpus>=1" : "") });
  }

  return (
    <form className="card" noValidate onSubmit={form.onSubmit((values) => onSubmit(jobOf(values)))}>
      <ChoiceCards label="Start from" options={OPTIONS} value={template} onChange={startFrom} />
      <TextField label="Image" hint="A public container image, as for docker pull." {...bind("image")} />
      <TextArea
        label="Command"
        rows={3}
        hint="It is run by /bin/sh. Leave it empty for the image’s own."
        {...bind("command")}
      />
      <div className="form-grid">
        <TextField
          label="Machine"
          hint="Like gpu=h100 gpus>=2. Leave it empty for the cheapest of any kind."
          {...bind("machine")}
        />
        <TextField
          label="Hours"
          inputMode="numeric"
          hint="The longest that it may run. You pay by the second."
          {...bind("hours")}
        />
        <TextField
          label="Budget"
          inputMode="decimal"
          suffix="USD"
          hint="Optional. The most that it may cost, with fees."
          {...bind("budget")}
        />
      </div>
      <div className="form-grid">
        <TextArea label="Variables" rows={2} hint="Optional. One NAME=value on each line." {...bind("env")} />
        <TextArea
          label="Outputs"
          rows={2}
          hint="Optional. Files or folders to keep when it ends, one path on each line."
          {...bind("outputs")}
        />
      </div>
      <div className="form-grid">
        <TextField
          label="Name"
          hint="Optional. The CLI takes it in place of the job’s id."
          {...bind("name")}
        />
        <TextField
          label="Volume"
          hint="Optional. A folder that the next job of this name finds as it was left."
          {...bind("volume")}
        />
      </div>
      <div className="form-grid">
        <TextField
          label="Secrets"
          hint="Optional. Names of the team’s secrets, with spaces between."
          {...bind("secrets")}
        />
        <TextField
          label="Public port"
          inputMode="numeric"
          hint="Optional. It gets a URL and a key."
          {...bind("port")}
        />
      </div>
      {children}
    </form>
  );
}

export function JobFileForm({ hidden, onSubmit, children }: Props) {
  const [text, setText] = useState("");
  const form = useForm({ text: required(text.trim() && text, "Paste a job file’s text.") });
  if (hidden) return null;
  return (
    <form className="card" noValidate onSubmit={form.onSubmit(({ text }) => onSubmit(text))}>
      <TextArea
        label="The job file’s text"
        rows={14}
        spellCheck={false}
        autoCapitalize="off"
        placeholder={EXAMPLE}
        hint="Its secrets come from the team’s. For inputs from your own computer, use ionet run."
        value={text}
        onChange={setText}
        error={form.errorOf("text")}
      />
      {children}
    </form>
  );
}
