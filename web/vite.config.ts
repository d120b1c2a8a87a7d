import { defineConfig, type Plugin } from "vite";

const serviceWorker = "sw.js";

/** Tells the service worker which files to keep. As their names follow their content, a new build is a new worker. */
function listAssets(): Plugin {
  return {
    name: "list-assets",
    enforce: "post",
    generateBundle(_, bundle) {
      const worker = bundle[serviceWorker];
      const assets = Object.keys(bundle).filter((name) => name.startsWith("assets/"));
      if (worker?.type === "chunk") worker.code = `const ASSETS=${JSON.stringify(assets.sort())};${worker.code}`;
    },
  };
}

const relay = process.env.OAR_URL ?? "http://127.0.0.1:3333";

export default defineConfig({
  plugins: [listAssets()],
  build: {
    assetsInlineLimit: 0, // the content security policy allows no data: address
    modulePreload: { polyfill: false },
    license: { fileName: "licenses.txt" },
    target: ["chrome123", "firefox125", "safari17.5"],
    rolldownOptions: {
      input: { index: "index.html", sw: "src/worker/sw.ts" },
      output: { entryFileNames: ({ name }) => (name === "sw" ? serviceWorker : "assets/[name]-[hash].js") },
    },
  },
  server: { proxy: { "/v1": { target: relay }, "/monitor": { target: relay } } },
});
