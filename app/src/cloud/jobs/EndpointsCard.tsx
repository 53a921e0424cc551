import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { curlOf } from "../../rent/endpoint";
import { Address, CopyButton } from "../../ui/Address";
import { Button } from "../../ui/Button";
import { Card } from "../../ui/Card";
import { Fact, Facts } from "../../ui/Facts";
import { Loaded } from "../../ui/Loaded";
import { api, type Schemas } from "../api/client";
import { read } from "../api/read";
import type { Job } from "./state";

/** It shows nothing for a job with no public port. */
export function EndpointsCard({ job }: { job: Job }) {
  const ports = useQuery({
    // They change only with the rental, as when a lost machine is replaced.
    ...read(["ports", job.id, job.cluster], () =>
      api.GET("/v1/jobs/{job}/ports", { params: { path: { job: job.id } } }),
    ),
    refetchInterval: false,
    staleTime: "static",
  });
  if (ports.isPending || ports.data?.endpoints.length === 0) return null;
  return (
    <Card title="Public endpoints" note="Anyone with an endpoint’s key can call it.">
      <Loaded query={ports} what="the endpoints">
        {({ endpoints }) => endpoints.map((endpoint) => <Endpoint key={endpoint.port} {...endpoint} />)}
      </Loaded>
    </Card>
  );
}

function Endpoint({ port, url, api_key: key }: Schemas["Endpoint"]) {
  const [isShown, setShown] = useState(false);
  return (
    <>
      <Facts>
        <Fact label={`Port ${port}`}>
          <Address value={url} />
        </Fact>
        <Fact label="Key">
          <span className="row">
            <span className="address">
              <code>{isShown ? key : "•".repeat(16)}</code>
              <CopyButton value={key} />
            </span>
            <Button small variant="quiet" onClick={() => setShown(!isShown)}>
              {isShown ? "Hide" : "Show"}
            </Button>
          </span>
        </Fact>
      </Facts>
      <pre className="code-block">{curlOf({ url }, isShown ? key : "$ENDPOINT_KEY")}</pre>
    </>
  );
}
