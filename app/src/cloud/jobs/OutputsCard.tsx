import { useQuery } from "@tanstack/react-query";
import { count, plural, size } from "../../format/units";
import { Card } from "../../ui/Card";
import { Loaded } from "../../ui/Loaded";
import type { Column } from "../../ui/Table";
import { api, type Schemas } from "../api/client";
import { infoQuery, read } from "../api/read";
import { DownloadButton } from "../parts/DownloadButton";
import { LongTable } from "../parts/LongTable";

export function OutputsCard({ id }: { id: string }) {
  const job = { job: id };
  const { data: info } = useQuery(infoQuery);
  const outputs = useQuery({
    ...read(["outputs", id], () => api.GET("/v1/jobs/{job}/outputs", { params: { path: job } })),
    // They never change, and the list can be long.
    refetchInterval: false,
    refetchOnWindowFocus: false,
  });

  const columns: Column<Schemas["OutputFile"]>[] = [
    { heading: "File", cell: ({ path }) => <code>{path}</code> },
    { heading: "Size", numeric: true, cell: ({ bytes }) => size(bytes) },
    {
      heading: "Download",
      actions: true,
      cell: ({ path, bytes }) => (
        <DownloadButton
          file={path}
          bytes={bytes}
          request={() =>
            api.GET("/v1/jobs/{job}/outputs/file", {
              params: { path: job, query: { path } },
              parseAs: "blob",
            })
          }
        />
      ),
    },
  ];
  const archives = outputs.data?.archives.map(({ folder, bytes }) => (
    <DownloadButton
      key={folder}
      label={folder ? `Download ${folder}` : "Download all"}
      file={`${folder ? `${id}-${folder}` : id}.tar`}
      bytes={bytes}
      request={() =>
        api.GET("/v1/jobs/{job}/outputs/archive", {
          params: { path: job, query: { folder } },
          parseAs: "blob",
        })
      }
    />
  ));

  return (
    <Card
      title="Outputs"
      note={info && `These and the log are kept for ${plural(info.keep_days, "day")} after the job’s end.`}
      aside={<div className="row">{archives}</div>}
    >
      <Loaded query={outputs} what="the outputs">
        {({ files, file_count }) => (
          <>
            {file_count > files.length && (
              <p className="note">
                These are the first {count(files.length)} of {count(file_count)} files. The archive has them
                all.
              </p>
            )}
            <LongTable
              label="Outputs"
              columns={columns}
              rows={files}
              rowKey={({ path }) => path}
              empty={<p className="note">The cloud has no output files from this job.</p>}
            />
          </>
        )}
      </Loaded>
    </Card>
  );
}
