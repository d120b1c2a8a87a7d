import { effect, signal } from "@preact/signals";
import { keep, load } from "./storage";

export type Theme = "system" | "light" | "dark";

export const theme = signal((load("theme") as Theme | undefined) ?? "system");

export function applyTheme() {
  effect(() => {
    document.documentElement.dataset.theme = theme.value;
    keep("theme", theme.value);
  });
}
