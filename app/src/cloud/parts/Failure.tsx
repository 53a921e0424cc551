import { ApiFailure } from "../../api/failure";
import { Banner } from "../../ui/Banner";

/** Why a write failed, if it did. */
export function Failure({ error }: { error: Error | null }) {
  if (!error) return null;
  const mayHaveHappened = error instanceof ApiFailure && !error.isRefusal;
  return (
    <Banner tone="bad">
      {error.message}
      {mayHaveHappened && " It is safe to try again from here: nothing will be done twice."}
    </Banner>
  );
}
