import { Link } from "wouter";
import { sentenceCase } from "../../format/units";
import { ButtonLink } from "../../ui/Button";
import { Card } from "../../ui/Card";
import { SelectField } from "../../ui/Field";
import { FilterBar, TextFilter } from "../../ui/FilterBar";
import { NoRows } from "../../ui/NoRows";
import { Page } from "../../ui/Page";
import { PagedList } from "../../ui/PagedList";
import { type Column, Noted, Table } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { useFilters } from "../../ui/useFilters";
import { useAccount } from "../api/account";
import { api, sentence } from "../api/client";
import { PAGE_SIZE, read } from "../api/read";
import { NoCredit } from "../billing/NoCredit";
import { Dollars } from "../parts/Dollars";
import { type Job, StateBadge, STATES } from "./state";
import { SweepCard } from "./SweepCard";

const STATE_OPTIONS = [
  { value: "", label: "Any" },
  ...STATES.map((value) => ({ value, label: sentenceCase(value) })),
];

const COLUMNS: Column<Job>[] = [
  {
    heading: "Job",
    cell: ({ id, name, image }) => (
      <Noted note={image}>
        <Link href={`/jobs/${id}`}>{name ?? id}</Link>
      </Noted>
    ),
  },
  {
    heading: "State",
    wide: true,
    cell: ({ state, warning, note }) => {
      const remark = warning ?? note;
      return (
        <Noted note={remark && sentence(remark)}>
          <StateBadge state={state} />
        </Noted>
      );
    },
  },
  {
    heading: "Submitted",
    cell: ({ created_at, member }) => (
      <Noted note={member}>
        <Time at={created_at} />
      </Noted>
    ),
  },
  { heading: "Charged", numeric: true, cell: ({ cost }) => <Dollars value={cost} /> },
];
const SWEEP: Column<Job> = {
  heading: "Sweep",
  cell: ({ sweep }) => sweep && <Link href={`/jobs?sweep=${sweep}`}>{sweep}</Link>,
};

export function JobsPage() {
  const { mayRun } = useAccount();
  const filtering = useFilters(["state", "name", "sweep"]);
  const { filters, bind, isFiltered } = filtering;

  function page(cursor?: string) {
    // The cloud refuses a state that it does not know, and says so.
    const query = { ...filters, state: filters.state as Job["state"], cursor, limit: PAGE_SIZE };
    return read(["jobs", query], () => api.GET("/v1/jobs", { params: { query } }));
  }
  const empty = (
    <NoRows what="jobs" isFiltered={isFiltered}>
      The team’s jobs show here, whether they come from this site, the CLI or Python.
    </NoRows>
  );

  return (
    <Page
      title="Jobs"
      lead="They go on whether or not this page is open."
      actions={
        mayRun && (
          <ButtonLink variant="primary" href="/jobs/new">
            New job
          </ButtonLink>
        )
      }
    >
      <NoCredit />
      {filters.sweep && <SweepCard key={filters.sweep} id={filters.sweep} />}
      <Card>
        <FilterBar {...filtering}>
          <SelectField label="State" options={STATE_OPTIONS} {...bind("state")} />
          <TextFilter label="Exact name" {...bind("name")} />
          <TextFilter label="Sweep" {...bind("sweep")} />
        </FilterBar>
        <PagedList what="jobs" query={page} empty={empty}>
          {(jobs) => (
            <Table
              label="Jobs"
              columns={
                !filters.sweep && jobs.some(({ sweep }) => sweep) ? COLUMNS.toSpliced(2, 0, SWEEP) : COLUMNS
              }
              rows={jobs}
              rowKey={({ id }) => id}
            />
          )}
        </PagedList>
      </Card>
    </Page>
  );
}
