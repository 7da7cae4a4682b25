// The console as a person uses it: in Chromium, against the binary that embeds it.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import type { Locator, Page } from "playwright-core";
import { connect, stringifyJson, tool } from "runmesh";
import { Role } from "runmesh/gen/runmesh/key/v1/key_pb.js";
import { Mesh, token } from "../../../../sdk/typescript/test/mesh.js";
import { launch, visit } from "./browser.js";
import { closing, files, markup, opening, workflows } from "./fixtures.js";

const [mesh, browser] = await Promise.all([Mesh.start(files), launch()]);
const client = mesh.client();
for (const workflow of workflows) await client.register(workflow);

function signInLink(): string {
  const env = { ...process.env, RUNMESH_TOKEN: token, RUNMESH_ADDR: mesh.address };
  return execFileSync(process.env.RUNMESH ?? "runmesh", ["console", "--url", mesh.url], { env })
    .toString()
    .trim();
}

const button = (within: Page | Locator, name: string) => within.getByRole("button", { name, exact: true });
const link = (within: Page | Locator, name: string) => within.getByRole("link", { name, exact: true });
const textbox = (within: Page | Locator, name: string) => within.getByRole("textbox", { name, exact: true });
const go = (page: Page, name: string) =>
  page.getByRole("navigation", { name: "Pages" }).getByRole("link", { name }).click();
const shows = (within: Locator, text: string) => within.filter({ hasText: text }).waitFor();
const wordsIn = (text: string) => [...(text.match(/[ab]\d+x/g) ?? [])];

async function runOn(page: Page) {
  await page.waitForURL(/\/runs\/run_/);
  return client.run(/run_\w+/.exec(page.url())?.[0] ?? "");
}

/** The result gives every text that an element has had since now. */
async function record(element: Locator): Promise<() => Promise<string[]>> {
  const texts = await element.evaluateHandle((node) => {
    const texts: string[] = [];
    new MutationObserver(() => texts.push(node.textContent)).observe(node, {
      subtree: true,
      childList: true,
      characterData: true,
    });
    return texts;
  });
  return () => texts.jsonValue();
}

test("a run is started, followed, approved, carried over a crash and forked", async (t) => {
  const page = await visit(t, browser, signInLink());
  await page.getByRole("heading", { name: "No runs yet" }).waitFor();
  assert.equal(page.url(), `${mesh.url}/console/runs`);

  const stop = new AbortController();
  const refund = tool({ name: "refund", handler: () => "paid" });
  const worker = client.work("billing", [refund], { signal: stop.signal, onConnection: () => undefined });
  t.after(() => (stop.abort(), worker));

  await go(page, "Workflows");
  await link(page, "support").click();
  await textbox(page, "message").fill("Where is my money?");
  await button(page, "Start").click();
  const run = await runOn(page);
  await page.getByRole("tab", { name: "Agents" }).click();
  const transcript = page.getByRole("log", { name: "Transcript" });
  const texts = await record(transcript);

  const card = page.getByRole("article", { name: "refund" });
  await shows(card.getByRole("group", { name: "Arguments" }), "cents: 2500");
  await link(page, "Approvals 1").waitFor();
  await button(card, "Approve").click();

  await shows(transcript, "b3x");
  await mesh.kill();
  const away = page.getByRole("status").filter({ hasText: "The server is away" });
  await away.waitFor();
  assert.ok(!(await transcript.innerText()).includes("b50x"), "the crash came only after the answer");
  await mesh.boot();
  await shows(page.getByRole("status", { name: "Status" }), "Completed");
  await away.waitFor({ state: "detached" });

  const whole = [...opening, ...closing];
  assert.deepEqual(wordsIn(await transcript.innerText()), whole);
  const seen = (await texts()).map(wordsIn);
  for (const words of seen) assert.deepEqual(words, whole.slice(0, words.length));
  assert.ok(new Set(seen.map((words) => words.length)).size > 5, "the text did not come piece by piece");

  await shows(transcript, "<script>document.title='ran'</script>");
  assert.ok((await transcript.innerText()).includes(markup.slice(0, 14)));
  assert.equal(await transcript.locator("img, script").count(), 0);
  assert.equal(await page.title(), "support · runmesh");

  await button(page, "Fork").first().click();
  await button(page.getByRole("dialog", { name: "Fork this run" }), "Start the fork").click();
  await page.waitForURL((url) => !url.pathname.includes(run.id));
  const fork = await runOn(page);
  assert.equal((await fork.get()).source?.runId, run.id);
  await fork.cancel();

  await go(page, "Workers");
  await shows(page.getByRole("table", { name: "Workers" }), "billing");
  await go(page, "Spend");
  await shows(page.getByRole("table", { name: "Spend by model" }), "demo/clerk");
  await shows(page.getByRole("table", { name: "Spend by workflow" }), "support");
});

test("the start form follows the schema, and loses nothing", async (t) => {
  const page = await visit(t, browser, signInLink().replace("/#", "/workflows/order#"));
  const form = page.getByRole("form", { name: "Start a run" });
  await button(form, "Start").click();
  await shows(form, "This is required.");
  await textbox(form, "account").fill("1.5");
  await shows(form, "Write a whole number");
  await textbox(form, "account").fill("9007199254740993");
  await button(form, "Add to lines").click();
  await textbox(form.getByRole("group", { name: "lines 1" }), "sku").fill("tea");
  await button(form, "Add address").click();
  await textbox(form, "city").fill("Oslo");

  await button(form, "JSON").click();
  const raw = textbox(form, "Input as JSON");
  const written = await raw.inputValue();
  await raw.fill(written.replace("{", '{"extra": 1,'));
  await button(form, "JSON").click();
  await shows(form.getByRole("alert"), "no place for part of this");
  await raw.fill(written.replace("slow", "fast"));
  await button(form, "JSON").click();
  await form.getByRole("checkbox", { name: "gift" }).check();

  const [picker] = await Promise.all([page.waitForEvent("filechooser"), button(form, "Attach files").click()]);
  await picker.setFiles({ name: "list.csv", mimeType: "text/csv", buffer: Buffer.from("tea,1\n") });
  await button(form, "Start").click();
  const { input, attachments } = await (await runOn(page)).get();
  assert.deepEqual(input, {
    account: 9007199254740993n,
    speed: "fast",
    lines: [{ sku: "tea", gift: true }],
    address: { city: "Oslo" },
  });
  assert.deepEqual(await Promise.all(attachments.map((file) => client.download(file).text())), ["tea,1\n"]);
});

test("the list of runs and the inbox keep up with the mesh", async (t) => {
  const page = await visit(t, browser, signInLink());
  await page.getByRole("combobox", { name: "Workflow" }).selectOption("edit");
  await page.waitForURL(/workflow=edit/);
  await page.getByRole("heading", { name: "No run matches" }).waitFor();
  const run = await client.start("edit");
  await shows(page.getByRole("row"), "Needs approval");

  await go(page, "Approvals");
  const edit = page.getByRole("article", { name: "edit_file" });
  await shows(edit.getByRole("figure", { name: "a.txt" }), "-two+three");
  await button(edit, "Edit").click();
  await textbox(edit, "Arguments to use").fill("{");
  await button(edit, "Approve with edits").click();
  await shows(edit.getByRole("alert"), "not JSON");
  await button(edit, "Reject").click();
  await button(page, "Asia").click();
  assert.match(stringifyJson(await run.result()), /Asia/);
  await page.getByRole("heading", { name: "Nothing needs a decision" }).waitFor();

  await Promise.all(Array.from({ length: 51 }, () => client.startAndWait("order", { account: 1, lines: [] })));
  await go(page, "Runs");
  await button(page, "Show more").click();
  await page.getByRole("row").nth(51).waitFor();
});

test("a viewer gets no controls, and a session ends with its key", async (t) => {
  const { key } = await client.services.keys.createKey({ name: "reader", role: Role.VIEWER });
  const run = await client.start("gate");
  t.after(() => run.cancel());
  const page = await visit(t, browser, `${mesh.url}/console/approvals`);
  await page.getByLabel("Or use a token").fill("wrong");
  await button(page, "Sign in").click();
  await page.getByRole("alert").waitFor();
  await page.getByLabel("Or use a token").fill(key?.token ?? "");
  await page.keyboard.press("Enter");

  const card = page.getByRole("article", { name: "sign-off" });
  await shows(card, "Ship it");
  assert.equal(await card.getByRole("button").count(), 0);
  assert.ok(!JSON.stringify(await page.context().storageState()).includes(key?.token ?? ""));
  await go(page, "Workflows");
  await link(page, "gate").click();
  await page.getByRole("tab", { name: "Source" }).waitFor();
  assert.equal(await page.getByRole("form").count(), 0);

  await client.services.keys.revokeKey({ id: key?.id });
  await shows(page.getByRole("status"), "Your session has ended");
});

test("a link to another tenant asks before it replaces a session", async (t) => {
  const { key } = await client.services.keys.createKey({ tenant: "other", name: "stranger", role: Role.VIEWER });
  const { ticket } = await connect({ address: mesh.address, token: key?.token ?? "" }).services.keys.createTicket({});
  const page = await visit(t, browser, signInLink());
  await link(page, "Workflows").waitFor();
  const asked = page.waitForEvent("dialog");
  await page.evaluate((fragment) => (location.hash = fragment), `ticket=${ticket}`);
  const dialog = await asked;
  assert.match(dialog.message(), /leaves the tenant default for other/);
  await dialog.dismiss();
  await go(page, "Workflows");
  await link(page, "gate").waitFor();
});

test("a link signs in once", async (t) => {
  const once = signInLink();
  const page = await visit(t, browser, once);
  await button(page, "Sign out").click();
  await page.reload();
  await page.getByRole("heading", { name: "Sign in" }).waitFor();
  await page.goto(once);
  await shows(page.getByRole("status"), "That link has expired, or was used before.");
});
