import type { Problem } from "./schema.js";

/** The relay, or a proxy before it, refused a request. The message is the problem's `detail`, fit to show to a user. */
export class RelayError extends Error {
  override readonly name = "RelayError";
  readonly status: number;
  readonly problem: Problem;

  constructor(response: Response, body: unknown) {
    const { status, statusText: title } = response;
    const isProblem = typeof (body as Partial<Problem> | null | undefined)?.detail === "string";
    const problem = isProblem
      ? (body as Problem)
      : { status, title, detail: `The server answered ${status} ${title}`.trim() + "." };
    super(problem.detail);
    this.status = status;
    this.problem = problem;
  }
}

/** Returns the data of a call on `relay.api`, or throws a RelayError. */
export async function unwrap<T>(call: Promise<{ data?: T; error?: unknown; response: Response }>): Promise<T> {
  const { data, error, response } = await call;
  if (!response.ok) throw new RelayError(response, error);
  return data as T;
}
