import type { ExtensionContext } from "@earendil-works/pi-coding-agent";

import type { Launch } from "./server.ts";

/** Pi's wire formats that fanout speaks: its name for each, and where it looks for the key. */
const FORMATS: Record<string, { api: string; keyVariable: string }> = {
  "anthropic-messages": { api: "anthropic", keyVariable: "ANTHROPIC_API_KEY" },
  "openai-completions": { api: "openai", keyVariable: "OPENAI_API_KEY" },
  "openai-responses": { api: "openai-responses", keyVariable: "OPENAI_API_KEY" },
};

/** Left as they are, these could send Pi's key to another server, or another key to Pi's. */
const CLEARED = { ANTHROPIC_API_KEY: "", OPENAI_API_KEY: "", ANTHROPIC_BASE_URL: "", OPENAI_BASE_URL: "" };

/** Headers that a server can do without. */
const DISPENSABLE = /^(user-agent|http-referer|x-title)$/i;

/** What gives fanout's agents Pi's current model, at its highest effort, with its server and key. */
export async function inheritModel({ model, modelRegistry }: ExtensionContext): Promise<Launch> {
  if (!model) throw new Error("Workflows need a model: choose one with /model.");
  const refusal = (cause: string) =>
    new Error(
      `fanout cannot call ${model.provider}/${model.id}: ${cause}. Nothing was sent. ` +
        "Choose a model with an Anthropic or OpenAI-compatible API and an API key.",
    );

  const format = FORMATS[model.api];
  if (!format) throw refusal(`it does not speak ${model.api}`);
  if (modelRegistry.isUsingOAuth(model)) throw refusal("it cannot use a subscription login");
  const auth = await modelRegistry.getApiKeyAndHeaders(model);
  if (!auth.ok) throw refusal(auth.error);
  const isKey = (name: string) => /^authorization$/i.test(name) && auth.headers?.[name] === `Bearer ${auth.apiKey}`;
  const header = Object.keys(auth.headers ?? {}).find((name) => !DISPENSABLE.test(name) && !isKey(name));
  if (header) throw refusal(`it cannot send the header ${header}`);

  const isListed = model.provider === "anthropic" || model.provider === "openai";
  // The prefix keeps an id such as `openai/gpt-oss-20b` whole.
  const name = `${format.api}/${model.id}${model.reasoning || isListed ? ":max" : ""}`;
  const flags = [`--model=${name}`, `--api=${format.api}`, `--base-url=${auth.baseUrl ?? model.baseUrl}`];
  const levels = Object.values(model.thinkingLevelMap ?? {});
  const highest = ["max", "xhigh"].find((level) => levels.includes(level));
  if (highest) flags.push(`--highest-effort=${highest}`);
  // fanout's own list has the makers' cache prices and surcharges. Pi writes an unknown price as 0.
  const { input, output } = model.cost;
  if (!isListed && input + output > 0) flags.push(`--price=${input},${output}`);
  return { flags, env: { ...CLEARED, [format.keyVariable]: auth.apiKey ?? "" } };
}
