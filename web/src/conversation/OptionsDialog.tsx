import { unwrap, type Conversation, type ConversationChange } from "@oar-relay/sdk";
import { useSignal } from "@preact/signals";
import { findProvider } from "../state/providers";
import { api, explain } from "../state/relay";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { ModelInput, Row, SelectRow, SwitchRow, type Option } from "../ui/fields";
import { count, formatCost, formatDuration } from "../ui/format";
import { update } from "./calls";
import { deliveries, modes, optionsOf } from "./choices";

/** The relay's own value comes first. A value that was set through the API is offered too. */
function numberOptions(relays: number, usual: number[], current: number, format: (value: number) => string): Option<number>[] {
  const values = [...new Set([relays, ...usual, current])].sort((a, b) => a - b);
  return values.map((value) => [value, value === relays ? "As the relay" : format(value)]);
}

function Grants({ conversation: { id, grants = [] } }: { conversation: Conversation }) {
  if (grants.length === 0) return null;
  const revoke = (grant: string) =>
    unwrap(api.DELETE("/v1/conversations/{id}/grants/{grant}", { params: { path: { id, grant } } }));
  return (
    <section>
      <h3>Allowed for this conversation</h3>
      {grants.map((grant) => (
        <div key={grant.id} class="row">
          <div>
            <code>{grant.summary}</code>
            <small>{grant.tool}</small>
          </div>
          <Button small action={() => revoke(grant.id)}>
            Revoke
          </Button>
        </div>
      ))}
    </section>
  );
}

function Facts({ conversation: { workspace, repo, branch, pool, totals } }: { conversation: Conversation }) {
  const spent = [count(totals.turns, "turn"), formatDuration(totals.duration_ms)];
  if (totals.cost_usd !== undefined) spent.push(formatCost(totals.cost_usd));
  const facts = { Folder: workspace, Repository: repo, Branch: branch, Pool: pool, "So far": spent.join(" · ") };
  return (
    <dl class="facts">
      {Object.entries(facts).map(
        ([name, value]) =>
          value && (
            <>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </>
          ),
      )}
    </dl>
  );
}

export function OptionsDialog({ conversation, onClose }: { conversation: Conversation; onClose: () => void }) {
  const error = useSignal("");
  function change(body: ConversationChange) {
    error.value = "";
    update(conversation, body).catch((failure: unknown) => (error.value = explain(failure)));
  }
  const { mode, delivery, model = "", card_timeout_seconds: timeout = -1, max_attempts: attempts = 0 } = conversation;
  const runsTasks = conversation.tasks?.some((task) => task.status === "running");
  const risk = runsTasks ? " An agent that has to restart for it loses its background tasks." : "";
  return (
    <Dialog title="Conversation options" onClose={onClose}>
      <div>
        <SelectRow
          label="Mode"
          hint={modes[mode].hint}
          value={mode}
          options={optionsOf(modes)}
          onChange={(mode) => change({ mode })}
        />
        <Row label="Model" hint={`Applies from the next turn.${risk}`}>
          {(id) => (
            <ModelInput
              id={id}
              value={model}
              models={findProvider(conversation.provider)?.models}
              onChange={(model) => change({ model })}
            />
          )}
        </Row>
        <SelectRow
          label="Delivery"
          hint={deliveries[delivery].hint}
          value={delivery}
          options={optionsOf(deliveries)}
          onChange={(delivery) => change({ delivery })}
        />
        <SelectRow
          label="Card timeout"
          hint="How long a card waits for you."
          value={timeout}
          options={numberOptions(-1, [0, 60, 300, 900, 3600], timeout, (s) => (s ? formatDuration(s * 1000) : "Do not wait"))}
          onChange={(seconds) => change({ card_timeout_seconds: seconds })}
        />
        <SelectRow
          label="Attempts"
          hint="How often a message is tried."
          value={attempts}
          options={numberOptions(0, [1, 2, 3, 4], attempts, String)}
          onChange={(attempts) => change({ max_attempts: attempts })}
        />
        <SwitchRow
          label="Pause on failure"
          hint="Later messages do not build on a failed turn."
          value={conversation.pause_on_failure ?? false}
          onChange={(on) => change({ pause_on_failure: on })}
        />
      </div>
      {error.value && (
        <p class="error" role="alert">
          {error}
        </p>
      )}
      <Grants conversation={conversation} />
      <Facts conversation={conversation} />
    </Dialog>
  );
}
