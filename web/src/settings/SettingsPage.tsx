import { ArrowUpRight } from "lucide-preact";
import { Route, Switch } from "wouter-preact";
import { Page } from "../shell/Page";
import { NavLink } from "../ui/NavLink";
import { General } from "./General";
import { ProviderList, ProviderPage } from "./Providers";
import { Workers } from "./Workers";

export function SettingsPage() {
  return (
    <Page title="Settings">
      <div class="scroller">
        <div class="settings">
          <nav class="tabs" aria-label="Settings">
            <NavLink href="/settings" exact>
              General
            </NavLink>
            <NavLink href="/settings/providers">Providers</NavLink>
            <NavLink href="/settings/workers">Workers</NavLink>
          </nav>
          <Switch>
            <Route path="/settings/providers" component={ProviderList} />
            <Route path="/settings/providers/:id">{({ id }) => <ProviderPage id={id} />}</Route>
            <Route path="/settings/workers" component={Workers} />
            <Route component={General} />
          </Switch>
          <footer class="actions">
            <a href="/monitor/" target="_blank" class="button quiet small">
              Asynq monitor <ArrowUpRight />
            </a>
            <a href="/docs" target="_blank" class="button quiet small">
              API reference <ArrowUpRight />
            </a>
          </footer>
        </div>
      </div>
    </Page>
  );
}
