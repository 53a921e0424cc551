import { Link, Route, Switch } from "wouter";
import { DevicePage } from "../devices/DevicePage";
import { DevicesPage } from "../devices/DevicesPage";
import { EpochPage } from "../epochs/EpochPage";
import { EpochsPage } from "../epochs/EpochsPage";
import { OverviewPage } from "../overview/OverviewPage";
import { RentalPage } from "../rentals/RentalPage";
import { RentalsPage } from "../rentals/RentalsPage";
import { Page } from "../ui/Page";

export function Routes() {
  return (
    <Switch>
      <Route path="/" component={OverviewPage} />
      <Route path="/devices" component={DevicesPage} />
      <Route path="/devices/:address">{({ address }) => <DevicePage address={address} />}</Route>
      <Route path="/epochs" component={EpochsPage} />
      <Route path={/^\/epochs\/(?<hour>\d+)$/}>
        {({ hour = "" }) => <EpochPage hour={parseInt(hour, 10)} />}
      </Route>
      <Route path="/rentals" component={RentalsPage} />
      <Route path="/rentals/:address">{({ address }) => <RentalPage address={address} />}</Route>
      <Route>
        <Page title="No such page" lead="The link may be mistyped or out of date.">
          <Link href="/">Go to the overview</Link>
        </Page>
      </Route>
    </Switch>
  );
}
