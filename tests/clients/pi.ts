// Real Pi, with the extension and the loopback model.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";

import { FANOUT, project, ROOT, until } from "./harness.ts";

export const PI = [join(ROOT, "node_modules/.bin/pi"), "-e", join(ROOT, "pi")];
export const SETTINGS = "../.pi/agent/settings.json";

/** A project whose Pi has models of each kind, and `low` as its saved effort. */
export async function piProject(t) {
  const place = await project(t);
  const provider = (api, path, ...models) => ({ api, baseUrl: place.model.url + path, apiKey: "pi-key-12345", models });
  const strong = { id: "openai/strong", reasoning: true, thinkingLevelMap: { xhigh: "xhigh" } };
  const providers = {
    mock: provider("openai-completions", "/v1", strong, { id: "middling", reasoning: true }, { id: "plain" }),
    messages: provider("anthropic-messages", "", { id: "plain" }),
    foreign: provider("mistral-conversations", "", { id: "plain" }),
    routed: { ...provider("openai-completions", "/v1", { id: "plain" }), headers: { "x-route": "a" } },
    basic: { ...provider("openai-completions", "/v1", { id: "plain" }), headers: { Authorization: "Basic YTpi" } },
  };
  const settings = { defaultProvider: "mock", defaultModel: strong.id, defaultThinkingLevel: "low" };
  place.write("../.pi/agent/models.json", JSON.stringify({ providers }));
  place.write(SETTINGS, JSON.stringify(settings));
  Object.assign(place.env, { PI_OFFLINE: "1", PI_TELEMETRY: "0", FANOUT_BIN: FANOUT });
  return place;
}

/** Starts Pi in its RPC mode. */
export function startPi({ cwd, env, model, onClose }, ...flags) {
  const pi = spawn(process.execPath, [...PI, "--mode", "rpc", ...flags], {
    cwd,
    env,
    stdio: ["pipe", "pipe", "inherit"],
  });
  const [events, exited] = [[], once(pi, "exit")];
  createInterface({ input: pi.stdout }).on("line", (line) => events.push(JSON.parse(line)));
  const quit = () => pi.stdin.end() && exited;
  onClose(quit);
  const latest = (field, value) => events.findLast((event) => event[field] === value);

  let sent = 0;
  async function send(type, fields) {
    const id = `request ${sent++}`;
    pi.stdin.write(`${JSON.stringify({ id, type, ...fields })}\n`);
    const response = await until(() => latest("id", id));
    assert.ok(response.success, response.error);
    return response.data;
  }

  /** Sends a prompt, and gives the first request that Pi made for it. */
  async function say(message) {
    const [seen, asked] = [events.length, model.calls.length];
    await send("prompt", { message });
    await until(() => events.slice(seen).some(({ type }) => type === "agent_settled"));
    return model.calls[asked].body;
  }

  return {
    events,
    send,
    say,
    quit,
    status: () => latest("method", "setStatus")?.statusText,
    effort: async () => (await send("get_state")).thinkingLevel,
    use: (modelId, provider = "mock") => send("set_model", { provider, modelId }),
    /** Runs a slash command, and gives its notice. */
    command: (message) => send("prompt", { message }).then(() => latest("method", "notify")?.message),
    /** Has the model call a tool, and gives the result. */
    async call(tool, input) {
      await say(`call ${tool} ${JSON.stringify(input)}`);
      const { result, isError } = latest("type", "tool_execution_end");
      return { text: result.content[0].text, isError };
    },
  };
}
