import { type ComponentProps, type ReactNode, useState } from "react";
import { count } from "../../format/units";
import { Button } from "../../ui/Button";
import { Table } from "../../ui/Table";

const STEP = 100;

/** A list that the API gives whole. It is drawn a part at a time, since it can have thousands of rows. */
export function LongTable<Row>({
  rows,
  empty,
  ...table
}: ComponentProps<typeof Table<Row>> & { empty?: ReactNode }) {
  const [shown, setShown] = useState(STEP);
  if (rows.length === 0) return empty;
  return (
    <>
      <Table {...table} rows={rows.slice(0, shown)} />
      {rows.length > shown && (
        <div className="row more">
          <span className="note">
            {count(shown)} of {count(rows.length)}
          </span>
          <Button small onClick={() => setShown(shown + STEP)}>
            Show more
          </Button>
        </div>
      )}
    </>
  );
}
