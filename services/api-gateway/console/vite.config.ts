import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { defineConfig, type Plugin } from "vite";

const sdk = fileURLToPath(new URL("../../../sdk/typescript/src", import.meta.url));
const mesh = process.env.RUNMESH_URL ?? "http://127.0.0.1:7770";

// Buf's packages have no licence file for licenses.txt to quote. Their notices head their sources.
const notices: Plugin = {
  name: "notices",
  generateBundle() {
    const sources = [...this.getModuleIds()].filter((id) => /node_modules\/@(bufbuild|connectrpc)\//.test(id));
    const heads = sources.map((id) => /^\/\/ Copyright.*\n(\/\/.*\n)*/.exec(readFileSync(id, "utf8"))?.[0]);
    const texts = [...new Set(heads)].sort().flatMap((head) => head?.replace(/^\/\/ ?/gm, "") ?? []);
    const source = ["Notices of the @bufbuild and @connectrpc packages\n", ...texts].join("\n");
    this.emitFile({ type: "asset", fileName: "notices.txt", source });
  },
};

export default defineConfig({
  plugins: [notices],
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
    // One script, so that an open page needs no file that an upgrade of the server has replaced.
    chunkSizeWarningLimit: 1500,
  },
  server: {
    host: "127.0.0.1",
    fs: { allow: [".", `${sdk}/..`] },
    proxy: { "^/(v1/|runmesh\\.|readyz)": { target: mesh, ws: true } },
  },
});
