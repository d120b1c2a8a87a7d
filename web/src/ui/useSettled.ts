import { useEffect, useState } from "preact/hooks";

/** Follows a value once it has lasted, so that a passing one never shows. Undefined until the first has. */
export function useSettled<T>(value: T, ms: number): T | undefined {
  const [settled, settle] = useState<T>();
  useEffect(() => {
    const timer = setTimeout(() => settle(value), ms);
    return () => clearTimeout(timer);
  }, [value, ms]);
  return settled;
}
