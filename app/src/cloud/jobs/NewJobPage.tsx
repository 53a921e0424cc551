import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { useLocation } from "wouter";
import { Banner } from "../../ui/Banner";
import { Button } from "../../ui/Button";
import { Segmented } from "../../ui/Choice";
import { Dialog } from "../../ui/Dialog";
import { Notice } from "../../ui/Notice";
import { Page } from "../../ui/Page";
import { useAccount } from "../api/account";
import { api } from "../api/client";
import { useWrite } from "../api/useWrite";
import { NoCredit } from "../billing/NoCredit";
import { Failure } from "../parts/Failure";
import { JobFileForm, JobForm } from "./JobForm";
import { fetchQuote, QuoteFacts } from "./Quote";

const MODES = [
  { value: "form", label: "Form" },
  { value: "file", label: "Job file" },
] as const;

export function NewJobPage() {
  const { mayRun } = useAccount();
  return (
    <Page title="New job" parent={{ href: "/jobs", label: "Jobs" }}>
      {mayRun ? (
        <NewJob />
      ) : (
        <Notice title="A viewer cannot start jobs">Ask an admin of the team to make you a member.</Notice>
      )}
    </Page>
  );
}

function NewJob() {
  const [, navigate] = useLocation();
  const [mode, setMode] = useState<"form" | "file">("form");
  const quote = useMutation({ mutationFn: fetchQuote });
  const [ceilings] = useState(() => new Map<string, string | null | undefined>());
  // This outlives the dialog, so a job whose reply was lost keeps its key through another look at the price.
  const submit = useWrite(
    (job: unknown, headers) => {
      // A key must come with the same body each time, so it keeps the first price that it was sent with.
      const key = headers["Idempotency-Key"];
      if (!ceilings.has(key)) ceilings.set(key, quote.data?.plan?.most_hourly);
      return api.POST("/v1/jobs", { body: { job, most_hourly: ceilings.get(key) }, headers });
    },
    ({ id }) => navigate(`/jobs/${id}`),
  );

  function review(job: unknown) {
    submit.startOver();
    quote.mutate(job);
  }
  const end = (
    <>
      {quote.error && <Banner tone="bad">{quote.error.message}</Banner>}
      <div className="row">
        <Button variant="primary" type="submit" busy={quote.isPending}>
          See the price
        </Button>
        <span className="note">Nothing starts until you confirm.</span>
      </div>
    </>
  );
  const actions = (
    <>
      <Button onClick={quote.reset}>Cancel</Button>
      <Button variant="primary" busy={submit.isPending} onClick={() => submit.mutate(quote.variables)}>
        {quote.data?.plan ? "Start the job" : "Queue the job"}
      </Button>
    </>
  );

  return (
    <div className="stack narrow">
      <NoCredit />
      <Segmented label="How to describe the job" options={MODES} value={mode} onChange={setMode} />
      <JobForm hidden={mode !== "form"} onSubmit={review}>
        {end}
      </JobForm>
      <JobFileForm hidden={mode !== "file"} onSubmit={review}>
        {end}
      </JobFileForm>
      {quote.data && (
        <Dialog
          title={quote.data.plan ? "Start this job?" : "Queue this job?"}
          onClose={quote.reset}
          actions={actions}
        >
          <QuoteFacts {...quote.data} />
          <Failure error={submit.error} />
        </Dialog>
      )}
    </div>
  );
}
