import { spawn } from "node:child_process";
import { stripVTControlCharacters } from "node:util";

import type { AgentToolResult, ExtensionAPI, ExtensionContext, Theme } from "@earendil-works/pi-coding-agent";
import { type Component, Text, truncateToWidth } from "@earendil-works/pi-tui";

import { binary, cannotStart } from "./server.ts";

/** How many lines of a result show until it is expanded. */
const FOLDED_LINES = 12;

/** A result's text with its credentials masked, if it has any. The model gets the exact text. */
export type Details = { shown?: string } | undefined;

/** A call's heading, which leaves a script's text out. */
export function renderCall(tool: string, input: unknown, theme: Theme): Component {
  const { name, scriptPath, resumeFromRunId, runId, script } = (input ?? {}) as Record<string, unknown>;
  const inlineName = /name["']?\s*:\s*["'`]([^"'`\n]+)/.exec(String(script))?.[1];
  const subject = plain(String(name ?? scriptPath ?? inlineName ?? resumeFromRunId ?? runId ?? ""));
  return new Text(`${theme.fg("toolTitle", theme.bold(tool))} ${theme.fg("accent", subject)}`, 0, 0);
}

export function renderResult(
  { content, details }: AgentToolResult<Details>,
  { isPartial, expanded }: { isPartial: boolean; expanded: boolean },
  theme: Theme,
): Component {
  const text = plain(details?.shown ?? content.map((part) => (part.type === "text" ? part.text : "")).join("\n"));
  if (expanded && !isPartial) return new Text(theme.fg("toolOutput", text), 0, 0);
  const lines = text.split("\n");
  const hidden = lines.splice(FOLDED_LINES).length;
  const hint = isPartial ? "F6 for details · Esc to cancel" : hidden > 0 && `… ${hidden} more lines`;
  const rows = [...lines.map((line) => theme.fg("toolOutput", line)), ...(hint ? [theme.fg("dim", hint)] : [])];
  // A result's first line is its summary, which ends with the cost.
  const summary = new Text(isPartial ? "" : (rows.shift() ?? ""), 0, 0);
  return {
    render: (width) => [...summary.render(width), ...rows.map((row) => truncateToWidth(row, width, "…"))],
    invalidate: () => summary.invalidate(),
  };
}

/** Lends the terminal to `fanout watch`. Where Pi has no terminal, prints the run. */
export async function showRun(pi: ExtensionAPI, runId: string | undefined, ctx: ExtensionContext): Promise<void> {
  const which = runId ? ["--", runId] : [];
  if (ctx.mode !== "tui") {
    const { code, stdout, stderr } = await pi.exec(binary(), [runId ? "show" : "runs", ...which], { cwd: ctx.cwd });
    if (code !== 0) throw new Error(stderr.trim() || `fanout ended with ${code}`);
    return ctx.ui.notify(stdout, "info");
  }
  const failure = await ctx.ui.custom<Error | undefined>((tui, _theme, _keys, done) => {
    tui.stop();
    // Not `spawnSync`: Pi must go on reading the workflow's progress meanwhile.
    void watch(which, ctx.cwd).then((outcome) => {
      tui.start();
      tui.requestRender(true);
      done(outcome);
    });
    return { render: () => [], invalidate() {} };
  });
  if (failure) throw failure;
}

function watch(which: string[], cwd: string): Promise<Error | undefined> {
  const viewer = spawn(binary(), ["watch", ...which], { cwd, stdio: ["inherit", "inherit", "pipe"] });
  let complaint = "";
  viewer.stderr.setEncoding("utf8").on("data", (text: string) => (complaint += text));
  return new Promise((resolve) => {
    viewer.on("error", (cause) => resolve(cannotStart(cause)));
    viewer.on("close", (code) => resolve(code && complaint ? new Error(complaint.trim()) : undefined));
  });
}

/** A model's text, without what would control the terminal. */
function plain(text: string): string {
  return stripVTControlCharacters(text)
    .replaceAll("\t", "  ")
    .replace(/[^\P{Cc}\n]/gu, "");
}
