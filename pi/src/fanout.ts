import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";

import { Mode } from "./mode.ts";
import { Tools } from "./tools.ts";
import { showRun } from "./view.ts";

const USAGE = "Usage: /ultracode [on [500k] | off | status | budget 500k|off]";

const PROMPT = `# Ultracode

The user has turned on ultracode: you may split a task among many agents with the \`workflow\` tool.

Splitting is worth it when the task has many independent parts (files to migrate, areas to audit, sources to read), \
when it is too large for one context, or when a finding should be checked by agents that did not make it. \
It is not worth it for a question, a small edit, or steps that each need the one before: do those yourself.

Look around first, so that you know the parts and can write each agent a prompt that stands alone. \
Every agent costs the user money, so \`forecast\` a workflow of more than about 20 agents before you run it. \
Afterwards, check what matters most, and tell the user about any agent that failed.`;

export default async function fanout(pi: ExtensionAPI): Promise<void> {
  const tools = new Tools(pi);
  const mode = new Mode(pi, tools);
  // Pi draws earlier calls before the session starts. A missing binary is reported once it is needed.
  await tools.load(undefined).catch(() => {});

  async function ultracode(text: string, ctx: ExtensionContext): Promise<void> {
    const [verb = mode.isOn ? "off" : "on", amount, ...rest] = text.toLowerCase().split(/\s+/).filter(Boolean);
    if (rest.length > 0) throw new Error(USAGE);
    if (verb === "on") await mode.change({ on: true, ...(amount && { budget: amount }) }, ctx);
    else if (verb === "budget" && amount) await mode.change({ budget: amount === "off" ? undefined : amount }, ctx);
    else if (verb === "off" && !amount) await mode.change({ on: false }, ctx);
    else if (verb !== "status" || amount) throw new Error(USAGE);
    ctx.ui.notify(mode.describe(), "info");
  }

  async function workflows(text: string, ctx: ExtensionContext): Promise<void> {
    const [first, second] = text.split(/\s+/).filter(Boolean);
    if (first === "abort") ctx.ui.notify(await tools.abort(second, ctx), "info");
    else await showRun(pi, first ?? tools.latestRun, ctx);
  }

  pi.registerFlag("ultracode", { type: "boolean", description: "Start with ultracode on" });
  pi.registerCommand("ultracode", {
    description: "Toggle many-agent workflows; also on [500k], off, status, budget 500k|off",
    getArgumentCompletions: completing("on", "off", "status", "budget"),
    handler: (text, ctx) => reporting(ctx, ultracode(text, ctx)),
  });
  pi.registerCommand("workflows", {
    description: "Watch a workflow's agents; also ID, abort",
    getArgumentCompletions: completing("abort"),
    handler: (text, ctx) => reporting(ctx, workflows(text, ctx)),
  });
  pi.registerShortcut("f6", {
    description: "Watch a workflow's agents",
    handler: (ctx) => reporting(ctx, workflows("", ctx)),
  });

  pi.on("session_start", async ({ reason }, ctx) => {
    await reporting(ctx, mode.followBranch(ctx));
    const isFresh = reason === "startup" || reason === "new";
    if (isFresh && pi.getFlag("ultracode") && !mode.isOn) await reporting(ctx, mode.change({ on: true }, ctx));
  });
  pi.on("session_tree", (_, ctx) => reporting(ctx, mode.followBranch(ctx)));
  pi.on("session_shutdown", () => mode.leave());
  pi.on("model_select", (_, ctx) => mode.followModel(ctx));
  pi.on("thinking_level_select", (_, ctx) => mode.showStatus(ctx));
  pi.on("before_agent_start", ({ systemPrompt }) =>
    mode.isOn ? { systemPrompt: `${systemPrompt}\n\n${PROMPT}` } : undefined,
  );
}

/** Shows a failure as a plain message, where Pi would show a stack trace. */
async function reporting(ctx: ExtensionContext, work: Promise<void>): Promise<void> {
  try {
    await work;
  } catch (error) {
    const message = error instanceof Error ? error.message : String(error);
    if (ctx.hasUI) ctx.ui.notify(message.replace(/^error: /, ""), "error");
    else console.error(message);
  }
}

/** Offers the words that finish what was typed. A whole word gets no offer, so Enter submits it. */
function completing(...words: string[]) {
  return (typed: string) =>
    words.filter((word) => word.startsWith(typed) && word !== typed).map((word) => ({ value: word, label: word }));
}
