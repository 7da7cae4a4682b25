// A run's page and its WebSocket, in Chromium.

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { Mesh } from "../../../../sdk/typescript/test/mesh.js";
import { launch, visit } from "./browser.js";

const [mesh, browser] = await Promise.all([Mesh.start(), launch()]);
const client = mesh.client();
await client.register("{name: waits, steps: [{id: go, wait: {event: go}}]}");

async function signInLink(): Promise<string> {
  const { ticket } = await client.services.keys.createTicket({});
  return `${mesh.url}/console/#ticket=${ticket}`;
}

const status = (page: Page, text: string) =>
  page.getByRole("status", { name: "Status" }).filter({ hasText: text }).waitFor();

/** Opens a run that waits, and returns it with the calls that the page makes from then on. */
async function open(page: Page) {
  const calls: string[] = [];
  page.on("request", (request) => calls.push(request.url().replace(/.*\//, "")));
  const run = await client.start("waits");
  await page.goto(`${mesh.url}/console/runs/${run.id}?tab=events`);
  await page.getByText("run.started").first().waitFor();
  return { run, calls };
}

async function sendEvent(page: Page): Promise<void> {
  await page.getByRole("button", { name: "Send event" }).first().click();
  const form = page.getByRole("dialog");
  await form.getByRole("textbox", { name: "Event" }).fill("go");
  await form.getByRole("textbox", { name: "Payload" }).fill("7");
  await form.getByRole("button", { name: "Send", exact: true }).click();
  await status(page, "Completed");
}

test("a run's events and commands go by a WebSocket, which takes none of the browser's six connections", async (t) => {
  const page = await visit(t, browser, await signInLink());
  await page.waitForURL(/\/runs$/);
  const { run, calls } = await open(page);
  await mesh.kill();
  await mesh.boot();
  await sendEvent(page);
  assert.deepEqual(await run.result(), { go: 7 });
  assert.deepEqual(
    calls.filter((name) => name === "WatchRun" || name === "SignalRun"),
    [],
  );
});

test("where no WebSocket gets through, plain calls take its place", async (t) => {
  const page = await visit(t, browser, await signInLink());
  await page.waitForURL(/\/runs$/);
  // The mesh refuses this handshake, and a page is not told who did.
  await page.addInitScript(() => {
    window.WebSocket = class extends WebSocket {
      constructor(url: string | URL, protocols?: string | string[]) {
        super(String(url).replace("ticket=", "ticket=wrong"), protocols);
      }
    };
  });
  const { run, calls } = await open(page);
  await sendEvent(page);
  assert.deepEqual(await run.result(), { go: 7 });
  assert.ok(calls.includes("WatchRun") && calls.includes("SignalRun"));
});
