// The extension in real Pi.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { script, until } from "./harness.ts";
import { PI, piProject, SETTINGS, startPi } from "./pi.ts";

const ONE_AGENT = { script: script(`return [await agent("hello"), budget.total];`) };
const STALLING = { script: script(`return agent("wait", { label: "slowpoke" });`) };
const toolsOf = (request) => request.tools.map((tool) => tool.function.name);
const isPrompted = (request) => JSON.stringify(request.messages).includes("# Ultracode");

test("the tools and the prompt come and go with the mode, and other tools stay", async (t) => {
  const place = await piProject(t);
  const pi = startPi(place);
  const before = await pi.say("one");
  assert.ok(!isPrompted(before) && (await pi.call("workflow", ONE_AGENT)).isError);

  await pi.command("/ultracode");
  const during = await pi.say("two");
  assert.deepEqual(toolsOf(during), [...toolsOf(before), "workflow", "forecast", "workflow_status"]);
  assert.ok(isPrompted(during));

  await pi.command("/ultracode");
  const after = await pi.say("three");
  assert.deepEqual([toolsOf(after), isPrompted(after)], [toolsOf(before), false]);
  assert.match((await pi.call("workflow", ONE_AGENT)).text, /workflow not found/);
  assert.deepEqual(place.runs(), []);
});

test("the budget is set, checked and cleared", async (t) => {
  const pi = startPi(await piProject(t));
  assert.equal(await pi.command("/ultracode on 500k"), "ultracode on · effort xhigh · budget 500k");
  assert.match(await pi.command("/ultracode budget lots"), /invalid value 'lots'/);
  assert.match(await pi.command("/ultracode sideways"), /^Usage/);
  assert.match((await pi.call("workflow", ONE_AGENT)).text, /"echo hello",\s*500000/);
  await pi.command("/ultracode budget off");
  assert.equal(await pi.command("/ultracode status"), "ultracode on · effort xhigh");
  assert.match((await pi.call("workflow", ONE_AGENT)).text, /"echo hello",\s*null/);
});

test("the effort is each model's highest, and the user's own comes back", async (t) => {
  const place = await piProject(t);
  const pi = startPi(place);
  await pi.send("set_thinking_level", { level: "medium" });
  await pi.command("/ultracode on");
  for (const [model, highest] of [
    ["middling", "high"],
    ["plain", "off"],
    ["openai/strong", "xhigh"],
  ]) {
    await pi.use(model);
    assert.deepEqual([await pi.effort(), pi.status()], [highest, `ultracode on · effort ${highest}`]);
  }
  await pi.command("/ultracode off");
  assert.deepEqual([await pi.effort(), pi.status()], ["medium", undefined]);

  // Turned off under a model that cannot think, and then turned on under one.
  for (const [steps, own] of [
    [["on", "plain", "off", "middling"], "medium"],
    [["plain", "on", "middling", "off"], "low"],
  ]) {
    for (const step of steps) await (/^(on|off)$/.test(step) ? pi.command(`/ultracode ${step}`) : pi.use(step));
    assert.equal(await pi.effort(), own);
  }
  assert.equal(JSON.parse(readFileSync(join(place.cwd, SETTINGS))).defaultThinkingLevel, "low");
});

test("agents get Pi's model and key of the moment, and no other", async (t) => {
  const place = await piProject(t);
  Object.assign(place.env, { OPENAI_API_KEY: "other-key-1", ANTHROPIC_BASE_URL: `${place.model.url}/elsewhere` });
  const pi = startPi(place, "--ultracode");
  await pi.call("workflow", { script: script(`await agent("hello"); await agent("easy", { effort: "low" });`) });
  const [{ body, headers }] = place.model.asked("hello");
  assert.deepEqual(
    [body.model, body.reasoning_effort, headers.authorization],
    ["openai/strong", "xhigh", "Bearer pi-key-12345"],
  );
  assert.equal(place.model.asked("easy")[0].body.reasoning_effort, "low");

  await pi.use("plain", "messages");
  assert.match((await pi.call("workflow", ONE_AGENT)).text, /echo hello/);
  const second = place.model.asked("hello")[1];
  assert.deepEqual(
    [second.body.model, second.headers["x-api-key"], second.path],
    ["plain", "pi-key-12345", "/v1/messages"],
  );
});

test("a provider that fanout cannot speak to is refused before any call", async (t) => {
  const place = await piProject(t);
  const pi = startPi(place, "--ultracode");
  for (const [provider, cause] of [
    ["foreign", /does not speak mistral/],
    ["basic", /cannot send the header Authorization/],
    ["routed", /cannot send the header x-route/],
  ]) {
    await pi.use("plain", provider);
    assert.match((await pi.call("workflow", ONE_AGENT)).text, cause);
  }
  assert.deepEqual(place.runs(), []);
});

test("without the binary the mode stays off, and says what to do", async (t) => {
  const place = await piProject(t);
  place.env.FANOUT_BIN = join(place.cwd, "missing");
  const pi = startPi(place);
  assert.match(await pi.command("/ultracode"), /Cannot start fanout.*FANOUT_BIN/);
  assert.equal(await pi.command("/ultracode status"), "ultracode off · effort low");
});

test("the mode follows the branch through resume and fork, and leaving gives the effort back", async (t) => {
  const place = await piProject(t);
  const first = startPi(place);
  await first.say("zero");
  await first.say("before");
  await first.command("/ultracode on 9k");
  await first.say("after");
  const { sessionFile } = await first.send("get_state");
  await first.quit();
  const entries = readFileSync(sessionFile, "utf8").trim().split("\n").map(JSON.parse);
  assert.equal(entries.findLast(({ type }) => type === "thinking_level_change").thinkingLevel, "low");

  const pi = startPi(place, "--session", sessionFile);
  for (const [at, status] of [
    [undefined, "ultracode on · effort xhigh · budget 9k"],
    ["after", "ultracode on · effort xhigh · budget 9k"],
    ["before", "ultracode off · effort low"],
  ]) {
    const { messages } = await pi.send("get_fork_messages");
    if (at) await pi.send("fork", { entryId: messages.find(({ text }) => text === at).entryId });
    assert.equal(await pi.command("/ultracode status"), status);
    assert.equal(toolsOf(await pi.say("which tools?")).includes("workflow"), at !== "before");
  }
});

test("/workflows abort cancels the run, and the model learns how to resume", async (t) => {
  const place = await piProject(t);
  const pi = startPi(place, "--ultracode");
  const running = pi.call("workflow", STALLING);
  await until(() => place.model.asked("wait")[0]);
  assert.match(await pi.command("/workflows abort"), /cancelled/);
  assert.match((await running).text, /cancelled.*resumeFromRunId/s);
  assert.match(await pi.command("/workflows abort"), /No workflow is running/);
  assert.match(await pi.command(`/workflows ${place.runs()[0].id}`), /slowpoke/);
});

test("in a terminal, progress is inline, F6 shows the detail, Esc cancels, and the mode follows a reload and the tree", async (t) => {
  const { cwd, env, model, runs, onClose } = await piProject(t);
  const socket = join(env.HOME, "tmux");
  const tmux = (...args) => execFileSync("tmux", ["-u", "-S", socket, ...args], { cwd, env, encoding: "utf8" });
  tmux("new-session", "-d", "-x", "100", "-y", "40", process.execPath, ...PI, "--ultracode");
  onClose(() => tmux("kill-session"));
  const screen = () => tmux("capture-pane", "-p");
  const shows = (pattern) => until(() => pattern.test(screen())).catch(() => assert.match(screen(), pattern));
  const enter = (text) => tmux("send-keys", "-l", text, ";", "send-keys", "Enter");

  await shows(/ultracode on · effort xhigh/);
  enter(`call workflow ${JSON.stringify({ script: STALLING.script.replaceAll(";", "") })}`);
  await shows(/● slowpoke.*F6 for details/s);
  tmux("send-keys", "F6");
  await shows(/^(?!.*F6 for details).*slowpoke/s);
  tmux("send-keys", "q");
  await shows(/F6 for details/);
  tmux("send-keys", "Escape");
  await until(() => model.asked("wait")[0].closed && runs()[0].status === "cancelled");
  await shows(/resumeFromRunId/);

  enter("/reload");
  await shows(/workflow test.*Reloaded.*ultracode on · effort xhigh/s);
  enter("/ultracode off");
  await shows(/ultracode off · effort low/);

  enter("/tree");
  await shows(/Session Tree/);
  tmux("send-keys", "Up", "Enter");
  await shows(/Summarize branch/);
  tmux("send-keys", "Enter");
  await shows(/Navigated.*ultracode on · effort xhigh/s);
});
