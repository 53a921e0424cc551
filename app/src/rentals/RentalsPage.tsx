import { Card } from "../ui/Card";
import { Page } from "../ui/Page";
import { RentalList } from "./RentalList";

export function RentalsPage() {
  return (
    <Page
      title="Rentals"
      lead="Each is paid into escrow and billed by the second. What is not used is refunded."
    >
      <Card title="All rentals" note="Newest first">
        <RentalList />
      </Card>
    </Page>
  );
}
