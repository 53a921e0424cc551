import { useQuery } from "@tanstack/react-query";
import { Link } from "wouter";
import { dollars } from "../../format/decimal";
import { duration, plural } from "../../format/units";
import { Address } from "../../ui/Address";
import { Banner } from "../../ui/Banner";
import { Card } from "../../ui/Card";
import { Fact, Facts } from "../../ui/Facts";
import { Loaded } from "../../ui/Loaded";
import { Notice } from "../../ui/Notice";
import { Page } from "../../ui/Page";
import { Time } from "../../ui/Time";
import { useAccount } from "../api/account";
import { api, sentence } from "../api/client";
import { read } from "../api/read";
import { Action } from "../parts/Action";
import { Dollars } from "../parts/Dollars";
import { ExternalLink } from "../parts/ExternalLink";
import { EndpointsCard } from "./EndpointsCard";
import { LogCard } from "./LogCard";
import { OutputsCard } from "./OutputsCard";
import { isLive, type Job, StateBadge } from "./state";

const LIVE_REFRESH_MS = 2_000;
const ENDED_REFRESH_MS = 15_000;

export function JobPage({ id }: { id: string }) {
  const { mayRun } = useAccount();
  const query = useQuery({
    ...read(["job", id], () => api.GET("/v1/jobs/{job}", { params: { path: { job: id } } })),
    refetchInterval: ({ state }) => (state.data && isLive(state.data) ? LIVE_REFRESH_MS : ENDED_REFRESH_MS),
  });
  const job = query.data;
  return (
    <Page
      title={job?.name ?? job?.id ?? "Job"}
      parent={{ href: "/jobs", label: "Jobs" }}
      badge={job && <StateBadge state={job.state} />}
      lead={job?.image}
      actions={mayRun && job && isLive(job) && !job.is_stopping && <Stop job={job} />}
    >
      {job?.is_stopping && (
        <Banner tone="active">
          It is stopping. That can take a few minutes, while it finishes up and is saved.
        </Banner>
      )}
      <Loaded query={query} what="the job">
        {(job) => <Details key={job.id} job={job} />}
      </Loaded>
    </Page>
  );
}

function Stop({ job }: { job: Job }) {
  return (
    <Action
      label="Stop"
      variant="danger"
      title="Stop this job?"
      confirm="Stop the job"
      send={(_, headers) => api.POST("/v1/jobs/{job}/stop", { params: { path: { job: job.id } }, headers })}
    >
      <p>
        It cannot be resumed. If it is running, it gets time to finish up, and its outputs and volume are
        saved.
      </p>
    </Action>
  );
}

function Details({ job }: { job: Job }) {
  const { mayRun } = useAccount();
  return (
    <>
      {job.warning && (
        <Banner tone="warning" title={sentence(job.warning)}>
          Unless that changes, it is saved and stopped when its paid time ends.
        </Banner>
      )}
      {job.note && <Banner tone="active">{sentence(job.note)}</Banner>}
      {job.error && (
        <Banner tone={job.state === "failed" ? "bad" : "neutral"}>{sentence(job.error.message)}</Banner>
      )}
      <div className="main-and-aside ragged">
        <div className="stack">
          {job.files_removed ? (
            <Card>
              <Notice title="Its log and outputs are gone">
                The cloud keeps them for a limited time after a job ends.
              </Notice>
            </Card>
          ) : (
            <>
              <LogCard job={job} />
              {!isLive(job) && <OutputsCard id={job.id} />}
            </>
          )}
          {mayRun && job.state === "running" && <EndpointsCard job={job} />}
        </div>
        <JobFacts job={job} />
      </div>
    </>
  );
}

function JobFacts({ job }: { job: Job }) {
  const { started_at: started, ended_at: ended } = job;
  return (
    <Card title="Details">
      <Facts>
        <Fact
          label="Charged"
          note={isLive(job) ? "So far. It is billed hourly, and at the end." : "With fees"}
        >
          <Dollars value={job.cost} />
        </Fact>
        {job.hourly && (
          <Fact label="Price" note="Before fees">
            {dollars(job.hourly)} an hour
          </Fact>
        )}
        {typeof job.exit_code === "number" && <Fact label="Exit code">{job.exit_code}</Fact>}
        <Fact label="Time limit">{plural(job.hours, "hour")}</Fact>
        <Fact label="Submitted" note={job.member}>
          <Time at={job.created_at} />
        </Fact>
        {started && (
          <Fact label="Started">
            <Time at={started} />
          </Fact>
        )}
        {ended && (
          <Fact label="Ended" note={started && `${duration(ended - started)} after it started`}>
            <Time at={ended} />
          </Fact>
        )}
        {job.sweep && (
          <Fact label="Sweep">
            <Link href={`/jobs?sweep=${job.sweep}`}>{job.sweep}</Link>
          </Fact>
        )}
        <Fact label="Id">
          <Address value={job.id} />
        </Fact>
        {job.receipt_url && (
          <Fact label="Receipt">
            <ExternalLink href={job.receipt_url}>Its latest rental, in the explorer</ExternalLink>
          </Fact>
        )}
      </Facts>
    </Card>
  );
}
