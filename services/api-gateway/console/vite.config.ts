import { fileURLToPath } from "node:url";
import { defineConfig } from "vite";

const sdk = fileURLToPath(new URL("../../../sdk/typescript/src", import.meta.url));
const mesh = process.env.RUNMESH_URL ?? "http://127.0.0.1:7770";

export default defineConfig({
  base: "/console/",
  resolve: {
    alias: {
      "runmesh/web": `${sdk}/web.ts`,
      "runmesh/react": `${sdk}/react/index.ts`,
      "runmesh/gen": `${sdk}/gen`,
      runmesh: `${sdk}/index.ts`,
    },
    // The SDK's sources would otherwise find the copies in its own node_modules.
    dedupe: ["react", "react-dom", "@bufbuild/protobuf"],
  },
  build: {
    // The Content-Security-Policy allows no script or font in a data: URL.
    assetsInlineLimit: 0,
    license: { fileName: "licenses.txt" },
    // Libraries say "use client" for servers that render React, of which there is none.
    rolldownOptions: { checks: { moduleLevelDirective: false } },
    reportCompressedSize: false,
    chunkSizeWarningLimit: 1000,
  },
  server: {
    host: "127.0.0.1",
    fs: { allow: [".", `${sdk}/..`] },
    proxy: { "^/(v1/|runmesh\\.|readyz)": { target: mesh, ws: true } },
  },
});
