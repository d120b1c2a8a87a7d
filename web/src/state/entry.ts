import { Reply, unwrap, type Activity, type Delta, type Message } from "@oar-relay/sdk";
import { batch, computed, signal, type Signal } from "@preact/signals";
import { api } from "./relay";

const paintMs = 50;

/** An entry of the activity, with the steps of the subagent that it started. */
export interface Step extends Activity {
  steps: Step[];
}

function nest(activity: Iterable<Activity>): Step[] {
  const steps = [...activity].sort((a, b) => a.index - b.index).map((entry): Step => ({ ...entry, steps: [] }));
  const byIndex = new Map(steps.map((step) => [step.index, step]));
  for (const step of steps) if (step.parent !== undefined) byIndex.get(step.parent)?.steps.push(step);
  return steps.filter((step) => step.parent === undefined);
}

/** A message as the page holds it. Each part is a signal, so a change renders only what shows that part. */
export class Entry {
  readonly message: Signal<Message>;
  readonly text: Signal<string>;
  /** By index. It has gaps until `loadActivity` fills them. */
  readonly #activity = signal<ReadonlyMap<number, Activity>>(new Map());
  readonly steps = computed(() => nest(this.#activity.value.values()));
  #reply: Reply;
  #paintDue = false;

  constructor(message: Message) {
    this.message = signal(message);
    this.text = signal(message.reply);
    this.#reply = new Reply(message);
  }

  /** The parameters that name this message in a call. */
  get params() {
    const { conversation_id: id, id: message } = this.message.peek();
    return { path: { id, message } };
  }

  replace(message: Message) {
    this.#reply = new Reply(message);
    batch(() => {
      this.message.value = message;
      this.text.value = message.reply;
    });
  }

  /** Returns false if text is missing before the delta. */
  append(delta: Delta): boolean {
    if (!this.#paintDue) setTimeout(() => this.#paint(), paintMs);
    this.#paintDue = true;
    return this.#reply.apply(delta);
  }

  #paint() {
    this.#paintDue = false;
    this.text.value = this.#reply.text;
  }

  /** Where in the reply's text an offset in bytes falls. */
  indexAt(offset: number): number {
    return this.#reply.indexAt(offset);
  }

  record(steps: Activity[]) {
    const activity = new Map(this.#activity.peek());
    for (const step of steps) {
      if (!activity.get(step.index)?.ended_at) activity.set(step.index, step); // a page can be older than an event
    }
    this.#activity.value = activity;
  }

  /** Whether the relay has activity that is missing here, or that was last seen running and must have ended since. */
  lacksActivity(subagentsMayRun: boolean): boolean {
    const activity = this.#activity.value;
    const { activity_count: count, finished_at: finished } = this.message.value;
    const isStale = ({ status, parent }: Activity) => status === "running" && (parent === undefined || !subagentsMayRun);
    return activity.size < count || (!!finished && [...activity.values()].some(isStale));
  }

  async loadActivity() {
    let cursor: string | undefined;
    do {
      const params = { ...this.params, query: { limit: 500, cursor } };
      const page = await unwrap(api.GET("/v1/conversations/{id}/messages/{message}/activity", { params }));
      this.record(page.items);
      cursor = page.next_cursor ?? undefined;
    } while (cursor);
  }
}
