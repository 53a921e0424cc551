import { useQuery } from "@tanstack/react-query";
import { Link, Redirect, Route, Switch } from "wouter";
import { Frame } from "../shell/Frame";
import { ButtonLink } from "../ui/Button";
import { Loaded } from "../ui/Loaded";
import { Notice } from "../ui/Notice";
import { Page } from "../ui/Page";
import { AccountContext, accountQuery } from "./api/account";
import { BillingPage } from "./billing/BillingPage";
import { JobPage } from "./jobs/JobPage";
import { JobsPage } from "./jobs/JobsPage";
import { NewJobPage } from "./jobs/NewJobPage";
import { VolumesPage } from "./jobs/VolumesPage";
import { Navigation } from "./Navigation";
import { Dollars } from "./parts/Dollars";
import { ProfilePage } from "./people/ProfilePage";
import { TeamPage } from "./people/TeamPage";
import { KeysPage } from "./settings/KeysPage";
import { SecretsPage } from "./settings/SecretsPage";
import { WebhooksPage } from "./settings/WebhooksPage";

export function SignedIn() {
  const account = useQuery(accountQuery);
  const credit = account.data && (
    <Link href="/billing" className="button">
      <span className="note">Credit</span> <Dollars value={account.data.credit} toCents />
    </Link>
  );
  return (
    <Frame name="IO Cloud" Navigation={Navigation} tools={credit}>
      <Loaded query={account} what="your account">
        {(loaded) => (
          <AccountContext value={loaded}>
            <Routes />
          </AccountContext>
        )}
      </Loaded>
    </Frame>
  );
}

function Routes() {
  return (
    <Switch>
      <Route path="/jobs" component={JobsPage} />
      <Route path="/jobs/new" component={NewJobPage} />
      <Route path="/jobs/:id">{({ id }) => <JobPage id={id} />}</Route>
      <Route path="/volumes" component={VolumesPage} />
      <Route path="/billing" component={BillingPage} />
      <Route path="/keys" component={KeysPage} />
      <Route path="/team" component={TeamPage} />
      <Route path="/secrets" component={SecretsPage} />
      <Route path="/webhooks" component={WebhooksPage} />
      <Route path="/profile" component={ProfilePage} />
      <Route path={/^\/(signin|signup)?$/}>
        <Redirect to="/jobs" replace />
      </Route>
      <Route>
        <Page title="No such page">
          <Notice title="Nothing is here" action={<ButtonLink href="/jobs">Go to the jobs</ButtonLink>}>
            The link may be mistyped or out of date.
          </Notice>
        </Page>
      </Route>
    </Switch>
  );
}
