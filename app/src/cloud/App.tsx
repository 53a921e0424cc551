import { Route, Switch } from "wouter";
import { useStore } from "../wallet/store";
import { session } from "./api/session";
import { JoinPage } from "./people/JoinPage";
import { SignInPage } from "./people/SignInPage";
import { SignUpPage } from "./people/SignUpPage";
import { SignedIn } from "./SignedIn";

/** Signing in takes the place of the page that was asked for, so that page opens afterwards. */
export function App() {
  const { token } = useStore(session);
  return (
    <Switch>
      <Route path="/join" component={JoinPage} />
      {!token && <Route path="/signup" component={SignUpPage} />}
      <Route>{token ? <SignedIn key={token} /> : <SignInPage />}</Route>
    </Switch>
  );
}
