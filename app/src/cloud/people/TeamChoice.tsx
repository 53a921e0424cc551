import { SelectField } from "../../ui/Field";
import type { Schemas } from "../api/client";

interface Props {
  teams: Schemas["Team"][];
  value: string;
  autoFocus?: boolean;
  onChange: (team: string) => void;
}

export function TeamChoice({ teams, ...field }: Props) {
  const options = teams.map(({ id, name }) => ({ value: id, label: name }));
  return (
    <SelectField
      label="Team"
      hint="You are in several. Each has its own credit, jobs and keys."
      options={options}
      {...field}
    />
  );
}
