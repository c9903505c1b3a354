import type { AgentToolResult, ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";

import { inheritModel } from "./provider.ts";
import { type Progress, request } from "./server.ts";
import { type Details, renderCall, renderResult } from "./view.ts";

/** The server's tools that Pi's model gets, and whether each needs Pi's model and key. */
const OFFERED = new Map([
  ["workflow", true],
  ["forecast", true],
  ["workflow_status", false],
]);

const REFUSAL = "Ultracode is off, so this tool cannot be used. The user can turn it on with /ultracode.";

interface Listed {
  name: string;
  description: string;
  inputSchema: { type: "object"; properties: Record<string, object> };
}

interface Answer {
  content: { type: "text"; text: string }[];
  isError?: boolean;
  _meta?: { "fanout/shown"?: string };
}

type Result = AgentToolResult<Details>;

/** The tools of `fanout mcp`, as Pi's. Each call gets a server of its own, with the model of that moment. */
export class Tools {
  /** The run that this session started last. */
  latestRun: string | undefined;
  readonly #pi: ExtensionAPI;
  readonly #registered = new Set<string>();
  readonly #calls = new Map<AbortController, Promise<unknown>>();
  /** Set while the tools are on offer. */
  #offer: { budget: string | undefined } | undefined;

  constructor(pi: ExtensionAPI) {
    this.#pi = pi;
  }

  /** Learns the tools from the binary, which also checks the budget. */
  async load(budget: string | undefined): Promise<void> {
    const { tools } = await request<{ tools: Listed[] }>("tools/list", {}, { flags: budgetFlags(budget) });
    tools.filter(({ name }) => OFFERED.has(name) && !this.#registered.has(name)).forEach((it) => this.#register(it));
  }

  offer(budget: string | undefined): void {
    this.#offer = { budget };
    this.#pi.setActiveTools([...this.#others(), ...this.#registered]);
  }

  withdraw(): void {
    this.#pi.setActiveTools(this.#others());
    this.#offer = undefined;
  }

  /** Stops one run, or else this session's, and says what happened. */
  async abort(runId: string | undefined, { cwd }: ExtensionContext): Promise<string> {
    if (!runId) {
      const isBusy = this.#calls.size > 0;
      await this.cancelAll();
      return isBusy ? "The workflow was cancelled." : "No workflow is running in this session.";
    }
    const params = { name: "workflow_abort", arguments: { runId } };
    const { content, isError } = await request<Answer>("tools/call", params, { cwd, flags: [] });
    const said = content.map(({ text }) => text).join("\n");
    if (isError) throw new Error(said);
    return said;
  }

  async cancelAll(): Promise<void> {
    for (const call of this.#calls.keys()) call.abort();
    await Promise.allSettled(this.#calls.values());
  }

  #others(): string[] {
    return this.#pi.getActiveTools().filter((name) => !this.#registered.has(name));
  }

  #register({ name, description, inputSchema }: Listed): void {
    // A run in the background would end with the server, which lasts for one call.
    delete inputSchema.properties.background;
    this.#registered.add(name);
    this.#pi.registerTool({
      name,
      label: name,
      description,
      parameters: inputSchema,
      defaultActive: false,
      renderCall: (input, theme) => renderCall(name, input, theme),
      renderResult,
      execute: (_, input, escape, onUpdate, ctx) => {
        const call = new AbortController();
        const signal = escape ? AbortSignal.any([escape, call.signal]) : call.signal;
        const result = this.#call(name, input as object, signal, onUpdate, ctx);
        this.#calls.set(call, result);
        return result.finally(() => this.#calls.delete(call));
      },
    });
  }

  async #call(
    name: string,
    input: object,
    signal: AbortSignal,
    onUpdate: ((partial: Result) => void) | undefined,
    ctx: ExtensionContext,
  ): Promise<Result> {
    // Pi refuses a withdrawn tool by itself, but a turn that is under way may still hold this one.
    if (!this.#offer) throw new Error(REFUSAL);
    const budget = budgetFlags(this.#offer.budget);
    const { flags, env } = OFFERED.get(name) ? await inheritModel(ctx) : { flags: [] };
    const onProgress = ({ message, _meta: meta }: Progress) => {
      this.latestRun = meta["fanout/runId"];
      onUpdate?.({ content: [{ type: "text", text: message }], details: undefined });
    };
    const exchange = { flags: [...flags, ...budget], env, cwd: ctx.cwd, signal, onProgress };
    const { content, isError, _meta: meta } = await request<Answer>("tools/call", { name, arguments: input }, exchange);
    return { content, isError, details: { shown: meta?.["fanout/shown"] } };
  }
}

function budgetFlags(budget: string | undefined): string[] {
  return budget ? [`--budget=${budget}`] : [];
}
