// `fanout mcp` under the official client.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

import { FANOUT, project, script, until } from "./harness.ts";

const STALLING = script(`return [await agent(args.first), await agent("wait", { label: "slow" })];`);

async function connect(t, ...flags) {
  const place = await project(t);
  const args = ["mcp", "--model", "mock", "--base-url", place.model.url, ...flags];
  const transport = new StdioClientTransport({ command: FANOUT, args, cwd: place.cwd, env: place.env });
  const client = new Client({ name: "test", version: "1" });
  await client.connect(transport);
  place.onClose(() => client.close());
  const call = async (name, input, options) => {
    const { content, isError } = await client.callTool({ name, arguments: input }, undefined, options);
    const text = content[0].text;
    return { text, isError, result: text.split("\nResult:\n")[1], id: /\d{8}-\d{6}-\w{6}/.exec(text)?.[0] };
  };
  return { ...place, client, transport, call };
}

test("the description fits every client, and its example is sound", async (t) => {
  const { client, call, model } = await connect(t);
  const { tools } = await client.listTools();
  assert.deepEqual(
    tools.map(({ name }) => name),
    ["workflow", "forecast", "workflow_status", "workflow_abort"],
  );
  assert.ok(tools.every(({ description }) => description.length <= 2048));

  const example = /```js\n(.*)```/s.exec(tools[0].description)[1];
  const { text, isError } = await call("forecast", { script: example, args: { files: ["a", "b"] } });
  assert.equal(isError, false, text);
  assert.match(text, /agents.*\ntime: .*\ncost: .*\nassumed /s);
  assert.doesNotMatch(text, /warning/);
  assert.equal(model.calls.length, 0);
});

test("a forecast prices the server's model, and finds a crash on null", async (t) => {
  const { call } = await connect(t, "--price", "0,0");
  const { text } = await call("forecast", { script: script(`return (await agent("a")).length;`) });
  assert.match(text, /warning: script\.js:2:\d+: the script would crash/);
  assert.match(text, /cost: \$0(\.0+)?$/m);
});

test("an error quotes no credential, and a result that has one comes with a form to show", async (t) => {
  const { call, client, write } = await connect(t);
  write("settings", "DB_PASSWORD=correcthorse");
  assert.match((await call("workflow", { scriptPath: "settings" })).text, /DB_PASSWORD=\[redacted\]/);
  const input = { script: script(`return "DB_PASSWORD=correcthorse";`) };
  const { content, _meta: meta } = await client.callTool({ name: "workflow", arguments: input });
  assert.match(content[0].text, /correcthorse$/);
  assert.match(meta["fanout/shown"], /DB_PASSWORD=\[redacted\]$/);
});

test("a script runs from its text, its path or its name, as it is at that moment", async (t) => {
  const { call, write } = await connect(t);
  const inline = await call("workflow", { script: script("return agent(args.word);"), args: { word: "hi" }, name: "" });
  assert.equal(inline.result, "echo hi");
  for (const version of ["one", "two"]) {
    write(".claude/workflows/saved.js", script(`return agent("${version}");`));
    assert.equal((await call("workflow", { name: "saved" })).result, `echo ${version}`);
    assert.equal((await call("workflow", { scriptPath: ".claude/workflows/saved.js" })).result, `echo ${version}`);
  }
});

test("a mistake is an error that names its cause, and nothing is sent or stored", async (t) => {
  const { call, model, runs } = await connect(t);
  const sound = script(`return agent("a");`);
  for (const [input, cause] of [
    [{}, /exactly one of/],
    [{ script: sound, name: "b" }, /exactly one of/],
    [{ script: sound, budgett: 5 }, /unknown field `budgett`/],
    [{ script: sound, budget: -5 }, /wrong arguments/],
    [{ script: sound, resumeFromRunId: "nope" }, /no run `nope`/],
    [{ script: script("return Date.now();"), background: true }, /Date\.now.*script\.js:2:8/s],
    [{ scriptPath: "gone.js" }, /not found.*gone\.js/s],
    [{ name: "gone" }, /no saved workflow/],
  ]) {
    const { text, isError } = await call("workflow", input);
    assert.ok(isError, text);
    assert.match(text, cause);
  }
  assert.deepEqual([model.calls, runs()], [[], []]);
});

test("failed agents and a throw are reported", async (t) => {
  const { call } = await connect(t);
  const refused = `await agent("refuse", { label: "shy" })`;
  const coped = await call("workflow", { script: script(`return [${refused}];`) });
  assert.deepEqual([coped.isError, JSON.parse(coped.result)], [false, [null]]);
  assert.match(coped.text, /shy failed: .*resumeFromRunId/s);

  const threw = await call("workflow", { script: script(`return (${refused}).length;`) });
  assert.ok(threw.isError);
  assert.match(threw.text, /script\.js:2/);
});

test("a call can lower the user's budget, and cannot raise it", async (t) => {
  const { call } = await connect(t, "--budget", "5k");
  const total = async (budget) => (await call("workflow", { script: script("return budget.total;"), budget })).result;
  assert.deepEqual([await total(undefined), await total(300), await total(9000)], ["5000", "300", "5000"]);
});

test("progress rises, cancelling stops the calls, and the id alone resumes", async (t) => {
  const { call, model } = await connect(t);
  const [cancel, progress] = [new AbortController(), []];
  const options = { signal: cancel.signal, onprogress: (news) => progress.push(news) };
  const running = call("workflow", { script: STALLING, args: { first: "a" } }, options);
  await until(
    () => progress.length > 1 && /1\/2 agents.*slow/s.test(progress.at(-1).message) && model.asked("wait")[0],
  );
  assert.ok(progress.slice(1).every((news, before) => news.progress > progress[before].progress));

  cancel.abort();
  await assert.rejects(running);
  await until(() => model.asked("wait")[0].closed);
  const runId = progress[0]._meta["fanout/runId"];
  assert.match((await call("workflow_status", { runId, waitSeconds: 50 })).text, /cancelled/);

  model.release();
  assert.deepEqual(JSON.parse((await call("workflow", { resumeFromRunId: runId })).result), ["echo a", "echo wait"]);
  assert.equal(model.asked("a").length, 1);
});

test("a run in the background can be checked, aborted, resumed and awaited", async (t) => {
  const { call, model } = await connect(t);
  const { id: runId } = await call("workflow", { script: STALLING, args: { first: "a" }, background: true });
  await until(async () => /still going.*slow/s.test((await call("workflow_status", { runId })).text));
  assert.ok((await call("workflow", { resumeFromRunId: runId, background: true })).isError, "it is in use");
  assert.match((await call("workflow_abort", { runId })).text, /has ended: cancelled/);
  assert.match((await call("workflow_abort", { runId })).text, /already ended/);

  await call("workflow", { resumeFromRunId: runId, args: { first: "b" }, background: true });
  const awaited = call("workflow_status", { runId, waitSeconds: 50 });
  model.release();
  assert.deepEqual(JSON.parse((await awaited).result), ["echo b", "echo wait"]);
  assert.match((await call("workflow_status", { runId, agent: "slow" })).text, /echo wait/);
});

test("a long result comes in pages that add up to it exactly", async (t) => {
  const { call } = await connect(t);
  const whole = `password = "hunter2hunter2" ${"界😀".repeat(30_000)}`;
  const { result, id } = await call("workflow", { script: script("return args;"), args: whole });
  const [, first, offset] = /^(.*)\n\[\d+ more characters: .* offset (\d+)\]$/s.exec(result);
  const rest = await call("workflow_status", { runId: id, offset: Number(offset) });
  assert.ok(first + rest.text === whole);
});

for (const [how, leave] of [
  ["the client leaves", ({ client }) => client.close()],
  ["the server is told to end", ({ transport }) => process.kill(transport.pid)],
]) {
  test(`runs are cancelled cleanly when ${how}`, async (t) => {
    const session = await connect(t);
    await session.call("workflow", { script: STALLING, args: { first: "a" }, background: true });
    await until(() => session.model.asked("wait")[0]);
    await leave(session);
    await until(() => session.transport.pid === null && session.runs()[0].status !== "running");
    assert.equal(session.runs()[0].status, "cancelled");
  });
}
