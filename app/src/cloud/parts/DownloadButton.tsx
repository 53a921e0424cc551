import { useMutation } from "@tanstack/react-query";
import { Download } from "lucide-react";
import { ApiFailure, type Outcome } from "../../api/failure";
import { Button } from "../../ui/Button";
import { replyOf } from "../api/client";

/** A link cannot carry the token, so the browser has to hold the whole file before it saves it. */
const MOST_BYTES = 2_000_000_000;
const SAVING_MS = 60_000;

interface Props {
  label?: string;
  file: string;
  bytes?: number;
  request: () => Promise<Outcome<Blob>>;
}

async function fetchFile(request: Props["request"]): Promise<Blob> {
  const outcome = request();
  const { data, response } = await outcome.catch(() => {
    throw new ApiFailure("The download did not finish.");
  });
  if (!response.ok) await replyOf(outcome);
  // The client gives no body for an empty file. The type keeps a host's bytes from ever being opened as a page.
  return new Blob(data ? [data] : [], { type: "application/octet-stream" });
}

function save(blob: Blob, file: string) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(blob);
  link.download = file.slice(file.lastIndexOf("/") + 1);
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), SAVING_MS);
}

export function DownloadButton({ label = "Download", file, bytes = 0, request }: Props) {
  const download = useMutation({ mutationFn: async () => save(await fetchFile(request), file) });
  if (bytes > MOST_BYTES) return <span className="note">Over 2 GB: use the CLI</span>;
  return (
    <>
      <Button
        small
        aria-label={`${label} ${file}`}
        busy={download.isPending}
        onClick={() => download.mutate()}
      >
        {!download.isPending && <Download />} {label}
      </Button>
      {download.error && (
        <span className="field-error" role="alert">
          {download.error.message}
        </span>
      )}
    </>
  );
}
