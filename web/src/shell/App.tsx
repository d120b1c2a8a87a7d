import { useEffect } from "preact/hooks";
import { Route, Switch } from "wouter-preact";
import { ConversationPage } from "../conversation/ConversationPage";
import { SettingsPage } from "../settings/SettingsPage";
import { StartPage } from "../start/StartPage";
import { syncConversations } from "../state/conversations";
import { runOutbox } from "../state/outbox";
import { loadProviders } from "../state/providers";
import { renewPush } from "../state/push";
import { signedIn } from "../state/relay";
import { usePolled } from "../state/usePolled";
import { Confirmation } from "../ui/confirm";
import { Sidebar } from "./Sidebar";
import { SignIn } from "./SignIn";
import { Toasts } from "./Toasts";

function Workspace() {
  useEffect(syncConversations, []);
  useEffect(runOutbox, []);
  useEffect(renewPush, []);
  usePolled(loadProviders, 60_000);
  return (
    <div class="shell">
      <Sidebar />
      <Switch>
        <Route path="/c/:id">{({ id }) => <ConversationPage key={id} id={id} />}</Route>
        <Route path="/settings/*?" component={SettingsPage} />
        <Route component={StartPage} />
      </Switch>
      <Confirmation />
      <Toasts />
    </div>
  );
}

export function App() {
  if (signedIn.value === undefined) return null;
  return signedIn.value ? <Workspace /> : <SignIn />;
}
