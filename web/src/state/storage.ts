// What this browser keeps. Each thing has a key of its own, so tabs do not overwrite each other.

export function load(key: string): unknown {
  try {
    return JSON.parse(localStorage.getItem(key) ?? "") as unknown;
  } catch {
    return undefined;
  }
}

/** Returns false if the browser has no room. Undefined removes the key. */
export function keep(key: string, value: unknown): boolean {
  try {
    if (value === undefined) localStorage.removeItem(key);
    else localStorage.setItem(key, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

export function loadAll(prefix: string): unknown[] {
  return Object.keys(localStorage)
    .filter((key) => key.startsWith(prefix))
    .map(load)
    .filter(Boolean);
}
