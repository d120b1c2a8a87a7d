import { useSignal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { explain } from "./relay";

/** Fetches what no event reports: now, and again and again while the page is in view. `load` must keep its identity. */
export function usePolled<T>(load: () => Promise<T>, everyMs: number) {
  const data = useSignal<T>();
  const error = useSignal("");
  useEffect(() => {
    let timer: number | undefined;
    let stopped = false;
    async function poll(wanted: boolean) {
      const before = data.peek();
      try {
        const loaded = wanted ? await load() : before;
        if (data.peek() === before) data.value = loaded; // else the answer to a change came meanwhile, and is newer
        error.value = "";
      } catch (failure) {
        error.value = explain(failure);
      }
      if (!stopped) timer = setTimeout(() => void poll(!document.hidden), everyMs);
    }
    void poll(true);
    return () => {
      stopped = true;
      clearTimeout(timer);
    };
  }, [load, everyMs, data, error]);
  return { data, error };
}
