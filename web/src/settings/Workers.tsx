import { unwrap, type Worker } from "@oar-relay/sdk";
import { findProvider } from "../state/providers";
import { api } from "../state/relay";
import { usePolled } from "../state/usePolled";
import { Elapsed } from "../ui/time";

const loadWorkers = () => unwrap(api.GET("/v1/workers"));

function Standing({ worker: { heartbeat_at, draining } }: { worker: Worker }) {
  if (!heartbeat_at) return <span class="badge error">Offline</span>;
  return draining ? <span class="badge attention">Shutting down</span> : <span class="badge good">Online</span>;
}

function WorkerPanel({ worker }: { worker: Worker }) {
  const { id, pool, heartbeat_at, turns, concurrency, started_at, providers } = worker;
  return (
    <section class="panel stack">
      <header class="spread">
        <h2 class="clip">{id}</h2>
        <Standing worker={worker} />
      </header>
      <dl class="facts">
        <dt>Heartbeat</dt>
        <dd>
          {heartbeat_at ? (
            <>
              <Elapsed from={heartbeat_at} /> ago
            </>
          ) : (
            "Expired"
          )}
        </dd>
        <dt>Turns</dt>
        <dd>
          {turns} of {concurrency}
        </dd>
        <dt>Pool</dt>
        <dd>{pool}</dd>
        <dt>Providers</dt>
        <dd>{providers.map((provider) => findProvider(provider)?.title ?? provider).join(", ")}</dd>
        <dt>Started</dt>
        <dd>{new Date(started_at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })}</dd>
      </dl>
    </section>
  );
}

export function Workers() {
  const { data, error } = usePolled(loadWorkers, 2000);
  if (!data.value) return <p class="empty">{error.value || "Loading…"}</p>;
  if (data.value.items.length === 0) {
    return (
      <p class="empty">
        No worker is running. Start one with <code>oar worker</code>.
      </p>
    );
  }
  return (
    <>
      {data.value.items.map((worker) => (
        <WorkerPanel key={worker.id} worker={worker} />
      ))}
    </>
  );
}
