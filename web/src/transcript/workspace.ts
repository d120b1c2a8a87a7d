import { createContext } from "preact";
import { useContext } from "preact/hooks";

/** The conversation's folder on the worker. */
export const Workspace = createContext<string | undefined>(undefined);

/** Returns a function that makes a path within the workspace relative, and leaves any other text as it is. */
export function useShortPath(): (path: string) => string {
  const workspace = useContext(Workspace);
  return (path) => (workspace && path.startsWith(`${workspace}/`) ? path.slice(workspace.length + 1) : path);
}
