import { useQuery } from "@tanstack/react-query";
import { count, size } from "../../format/units";
import { Card } from "../../ui/Card";
import { Loaded } from "../../ui/Loaded";
import { NoRows } from "../../ui/NoRows";
import { Page } from "../../ui/Page";
import { type Column, Noted } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { useAccount } from "../api/account";
import { api, type Schemas } from "../api/client";
import { read } from "../api/read";
import { Action } from "../parts/Action";
import { DownloadButton } from "../parts/DownloadButton";
import { LongTable } from "../parts/LongTable";

type Volume = Schemas["Volume"];

/** The cloud reads every volume's head from its store for this list. */
const REFRESH_MS = 30_000;

const COLUMNS: Column<Volume>[] = [
  { heading: "Name", cell: ({ name, held_by }) => <Noted note={held_by && "A job has it"}>{name}</Noted> },
  { heading: "Last saved", cell: ({ saved_at }) => (saved_at ? <Time at={saved_at} /> : "Not yet") },
  { heading: "Files", numeric: true, cell: ({ files }) => count(files) },
  { heading: "Size", numeric: true, cell: ({ bytes }) => size(bytes) },
  { heading: "Actions", actions: true, cell: (volume) => <VolumeActions {...volume} /> },
];

export function VolumesPage() {
  const volumes = useQuery({
    ...read(["volumes"], () => api.GET("/v1/volumes")),
    refetchInterval: REFRESH_MS,
  });
  const empty = <NoRows what="volumes">Give a job a name and a volume, and its folder is kept here.</NoRows>;
  return (
    <Page
      title="Volumes"
      lead="A volume is a folder that belongs to a job’s name. The next job of that name finds it as it was left, on any machine."
    >
      <Card>
        <Loaded query={volumes} what="the volumes">
          {({ items }) => (
            <LongTable
              label="Volumes"
              columns={COLUMNS}
              rows={items}
              rowKey={({ name }) => name}
              empty={empty}
            />
          )}
        </Loaded>
      </Card>
    </Page>
  );
}

function VolumeActions({ name, bytes, saved_at }: Volume) {
  const { mayRun } = useAccount();
  const params = { path: { name } };
  return (
    <div className="row">
      {saved_at && (
        <DownloadButton
          file={`${name}.tar`}
          bytes={bytes}
          request={() => api.GET("/v1/volumes/{name}/archive", { params, parseAs: "blob" })}
        />
      )}
      {mayRun && (
        <Action
          label="Delete"
          subject={name}
          variant="danger"
          title={`Delete ${name}?`}
          confirm="Delete"
          send={(_, headers) => api.DELETE("/v1/volumes/{name}", { params, headers })}
        >
          <p>
            Its files are gone for good, and the next job of this name starts with an empty folder. A volume
            that a job is using cannot be deleted.
          </p>
        </Action>
      )}
    </div>
  );
}
