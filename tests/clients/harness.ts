// A scratch project, and a loopback model whose prompts say what it should do.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

export const ROOT = resolve(import.meta.dirname, "../..");
export const FANOUT = process.env.FANOUT_BIN ?? join(ROOT, "target/debug/fanout");

export const script = (body) => `export const meta = { name: "test", description: "A test" };\n${body}`;

/** Waits for `look` to give something, and returns that. */
export async function until(look) {
  const deadline = Date.now() + 60_000;
  while (Date.now() < deadline) {
    const found = await look();
    if (found) return found;
    await sleep(100);
  }
  throw new Error(`never came true: ${look}`);
}

export async function project(t) {
  const home = mkdtempSync(join(tmpdir(), "fanout-"));
  const cwd = join(home, "project");
  mkdirSync(cwd);
  const env = { PATH: process.env.PATH, HOME: home, FANOUT_HOME: join(home, "data") };
  const model = await startModel();
  const closers = [];
  t.after(async () => {
    for (const close of closers) await close();
    model.close();
    rmSync(home, { recursive: true, maxRetries: 5 });
  });
  return {
    cwd,
    env,
    model,
    onClose: (close) => closers.push(close),
    write(path, content) {
      mkdirSync(dirname(join(cwd, path)), { recursive: true });
      writeFileSync(join(cwd, path), content);
    },
    runs: () => JSON.parse(execFileSync(FANOUT, ["runs", "--json"], { cwd, env, encoding: "utf8" })),
  };
}

/**
 * Speaks Chat Completions and Messages. To `call NAME JSON` it calls that tool, at `wait` it stalls until released,
 * at `refuse` it refuses, and anything else it echoes.
 */
async function startModel() {
  const calls = [];
  const gate = Promise.withResolvers();
  const server = createServer(async (request, response) => {
    const body = JSON.parse(await text(request));
    const { content, role } = body.messages.findLast((message) => !["system", "developer"].includes(message.role));
    const said = typeof content === "string" ? content : content.map((part) => part.text ?? "").join("");
    const prompt = role === "user" ? said : "";
    const call = { prompt, body, path: request.url, headers: request.headers, closed: false };
    calls.push(call);
    response.on("close", () => (call.closed = true));
    if (prompt === "wait") await gate.promise;

    const [, name, input] = /^call (\S+) (.*)$/s.exec(prompt) ?? [];
    const reply = { id: `call_${calls.length}`, name, input, text: `echo ${prompt}`, refused: prompt === "refuse" };
    const events = request.url.includes("/messages") ? asMessage(reply) : asChat(reply);
    const frame = (event) => `${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`;
    response.writeHead(200, { "content-type": "text/event-stream" }).end(events.map(frame).join(""));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    calls,
    asked: (prompt) => calls.filter((call) => call.prompt === prompt),
    release: gate.resolve,
    close: () => server.close().closeAllConnections(),
  };
}

function asChat({ id, name, input, text, refused }) {
  const toolCall = { index: 0, id, type: "function", function: { name, arguments: input } };
  const delta = name ? { tool_calls: [toolCall] } : { content: text };
  const finish_reason = refused ? "content_filter" : name ? "tool_calls" : "stop";
  const usage = { prompt_tokens: 2000, completion_tokens: 10 };
  return [{ choices: [{ index: 0, delta }] }, { choices: [{ index: 0, delta: {}, finish_reason }], usage }];
}

function asMessage({ id, name, input, text }) {
  const content_block = name ? { type: "tool_use", id, name, input: {} } : { type: "text", text: "" };
  const delta = name ? { type: "input_json_delta", partial_json: input } : { type: "text_delta", text };
  return [
    { type: "message_start", message: { id, role: "assistant", content: [], usage: { input_tokens: 2000 } } },
    { type: "content_block_start", index: 0, content_block },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: name ? "tool_use" : "end_turn" }, usage: { output_tokens: 10 } },
    { type: "message_stop" },
  ];
}
