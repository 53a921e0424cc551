import { useQuery } from "@tanstack/react-query";
import { sum } from "../../format/decimal";
import { Card } from "../../ui/Card";
import { SelectField, TextField } from "../../ui/Field";
import { FilterBar } from "../../ui/FilterBar";
import { Loaded } from "../../ui/Loaded";
import { NoRows } from "../../ui/NoRows";
import type { Column } from "../../ui/Table";
import { useFilters } from "../../ui/useFilters";
import { api, type Schemas } from "../api/client";
import { read } from "../api/read";
import { Dollars } from "../parts/Dollars";
import { DownloadButton } from "../parts/DownloadButton";
import { LongTable } from "../parts/LongTable";

type Row = Schemas["Usage"];

const REFRESH_MS = 30_000;
const GROUPINGS = [
  { value: "", label: "Day" },
  { value: "member", label: "Member" },
  { value: "name", label: "Job name" },
  { value: "day,member,name", label: "All three" },
];
const GROUPS: Record<string, Column<Row>> = {
  day: { heading: "Day", cell: ({ day }) => day },
  member: { heading: "Member", wide: true, cell: ({ member }) => member || "The operator’s keys" },
  name: { heading: "Job name", wide: true, cell: ({ name }) => name || "Jobs with no name" },
};
const AMOUNT: Column<Row> = {
  heading: "Charged",
  numeric: true,
  cell: ({ amount }) => <Dollars value={amount} />,
};

export function Usage() {
  const filtering = useFilters(["by", "from", "to"]);
  const { filters, bind } = filtering;
  const query = { by: "day", ...filters };
  const usage = useQuery({
    ...read(["usage", query], () => api.GET("/v1/usage", { params: { query } })),
    refetchInterval: REFRESH_MS,
  });
  const columns = Object.entries(GROUPS).flatMap(([group, column]) =>
    query.by.includes(group) ? [column] : [],
  );

  const csv = (
    <DownloadButton
      label="Export CSV"
      file="usage.csv"
      request={() =>
        api.GET("/v1/usage", { params: { query: { ...query, format: "csv" } }, parseAs: "blob" })
      }
    />
  );
  const total = usage.data && (
    <>
      <Dollars value={sum(usage.data.items.map(({ amount }) => amount))} /> in all, with fees. A charge counts
      on the day on which it was made, in UTC.
    </>
  );
  const empty = (
    <NoRows what="charges" isFiltered={Boolean(filters.from ?? filters.to)}>
      A job is charged hourly, and when it ends.
    </NoRows>
  );

  return (
    <Card title="Charges" note={total} aside={csv}>
      <FilterBar {...filtering}>
        <SelectField label="Group by" options={GROUPINGS} {...bind("by")} />
        <TextField label="First day" type="date" {...bind("from")} />
        <TextField label="Last day" type="date" {...bind("to")} />
      </FilterBar>
      <Loaded query={usage} what="the usage">
        {({ items }) => (
          <LongTable
            label="Usage"
            columns={[...columns, AMOUNT]}
            rows={items}
            rowKey={({ day, member, name }) => JSON.stringify([day, member, name])}
            empty={empty}
          />
        )}
      </Loaded>
    </Card>
  );
}
