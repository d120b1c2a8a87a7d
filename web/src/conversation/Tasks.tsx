import { unwrap, type Conversation, type Task, type TaskStatus } from "@oar-relay/sdk";
import { Layers, LoaderCircle } from "lucide-preact";
import { api } from "../state/relay";
import { Button } from "../ui/Button";
import { Fold } from "../ui/Fold";
import { Elapsed } from "../ui/time";

const outcomes: Record<Exclude<TaskStatus, "running">, string> = {
  completed: "Completed",
  failed: "Failed",
  stopped: "Stopped",
  timed_out: "Timed out",
  lost: "Lost with its agent",
};

function TaskRow({ id, task }: { id: string; task: Task }) {
  const stop = () => unwrap(api.POST("/v1/conversations/{id}/tasks/{task}/stop", { params: { path: { id, task: task.id } } }));
  return (
    <li>
      <span>{task.description}</span>
      <small>{task.status === "running" ? <Elapsed from={task.started_at} /> : outcomes[task.status]}</small>
      {task.status === "running" && (
        <Button small disabled={!!task.stopping} action={stop}>
          {task.stopping ? "Stopping" : "Stop"}
        </Button>
      )}
    </li>
  );
}

export function Tasks({ conversation: { id, tasks = [] } }: { conversation: Conversation }) {
  if (tasks.length === 0) return null;
  const running = tasks.filter((task) => task.status === "running").length;
  const summary = (
    <>
      {running > 0 ? <LoaderCircle class="spin good" /> : <Layers />}
      <span>Background tasks{running > 0 && ` · ${running} running`}</span>
    </>
  );
  return (
    <section class="tasks" aria-label="Background tasks">
      <Fold summary={summary} open={running > 0}>
        <ul tabIndex={0}>
          {tasks.map((task) => (
            <TaskRow key={task.id} id={id} task={task} />
          ))}
        </ul>
      </Fold>
    </section>
  );
}
