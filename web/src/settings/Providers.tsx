import type { PoolReport, Provider } from "@oar-relay/sdk";
import { ChevronRight } from "lucide-preact";
import { Link } from "wouter-preact";
import { findProvider, loadProviders, providers } from "../state/providers";
import { usePolled } from "../state/usePolled";
import { Prose } from "../ui/Prose";
import { Fix } from "./Fix";

function Readiness({ ready }: { ready: boolean }) {
  return <span class={ready ? "badge good" : "badge"}>{ready ? "Ready" : "Not ready"}</span>;
}

export function ProviderList() {
  const { error } = usePolled(loadProviders, 10_000);
  if (!providers.value) return <p class="empty">{error.value || "Loading…"}</p>;
  return (
    <div class="panel rows">
      {providers.value.map(({ id, title, description, ready }) => (
        <Link key={id} href={`/settings/providers/${id}`} class="row">
          <div>
            {title}
            <small>{description}</small>
          </div>
          <Readiness ready={ready} />
          <ChevronRight class="muted" />
        </Link>
      ))}
    </div>
  );
}

function Pool({ provider, report }: { provider: Provider; report: PoolReport }) {
  const { pool, ready, lacks, version, models } = report;
  return (
    <section class="panel stack">
      <header class="spread">
        <h3>Pool {pool}</h3>
        <Readiness ready={ready} />
      </header>
      {lacks && (
        <p>
          <Prose text={lacks} />
        </p>
      )}
      <Fix provider={provider} report={report} />
      <dl class="facts">
        <dt>Version</dt>
        <dd>{version ?? "Unknown"}</dd>
        <dt>During a turn</dt>
        <dd>{provider.steers ? "Messages can steer it" : "Messages are queued"}</dd>
        {models && <dt>Models</dt>}
        {models && <dd>{models.join(", ")}</dd>}
      </dl>
    </section>
  );
}

export function ProviderPage({ id }: { id: string }) {
  const provider = findProvider(id);
  const fixing = provider?.pools.some((report) => report.fix_run?.state === "running");
  const { error } = usePolled(loadProviders, fixing ? 1000 : 5000);
  if (!provider) return <p class="empty">{providers.value ? "There is no such provider." : error.value || "Loading…"}</p>;
  return (
    <>
      <div>
        <h2>{provider.title}</h2>
        <p class="muted">{provider.description}</p>
      </div>
      {provider.pools.map((report) => (
        <Pool key={report.pool} provider={provider} report={report} />
      ))}
      {provider.pools.length === 0 && <p class="panel">{provider.lacks}</p>}
      <small>Keys and logins stay on the worker: set them in its environment and restart it.</small>
    </>
  );
}
