import { render } from "preact";
import { App } from "./shell/App";
import { startSession } from "./state/session";
import { watchTabs } from "./state/tabs";
import { applyTheme } from "./state/theme";
import "./styles/index.css";

startSession();
applyTheme();
watchTabs();
render(<App />, document.getElementById("app") ?? document.body);

// Plain HTTP on a local network has no service worker. Only notifications and opening offline need one.
if (import.meta.env.PROD && "serviceWorker" in navigator) void navigator.serviceWorker.register("/sw.js");
