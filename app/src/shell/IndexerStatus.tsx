import { useQuery } from "@tanstack/react-query";
import { health } from "../api/queries";
import { count } from "../format/units";
import { Badge } from "../ui/Badge";

export function IndexerStatus() {
  const { data, isError, errorUpdateCount } = useQuery(health);
  if (isError || (!data && errorUpdateCount > 0)) return <Badge tone="bad">Not updating</Badge>;
  if (!data) return <Badge tone="neutral">Connecting</Badge>;
  if (data.missing_epoch_files > 0) return <Badge tone="warning">Fetching epochs</Badge>;
  return <Badge tone="good">Slot {count(data.slot)}</Badge>;
}
