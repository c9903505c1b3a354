// A client for one request to `fanout mcp`. It is written out because Pi installs no dependencies for a local package.

import { spawn } from "node:child_process";
import type { Readable } from "node:stream";

export interface Launch {
  flags: string[];
  env?: Record<string, string>;
}

export interface Progress {
  message: string;
  _meta: { "fanout/runId": string };
}

interface Exchange extends Launch {
  cwd?: string;
  signal?: AbortSignal;
  onProgress?: (progress: Progress) => void;
}

interface Message<Result> {
  id?: string;
  method?: string;
  params: Progress;
  result: Result;
  error?: { message: string };
}

const GREETING = { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "pi-fanout", version: "1" } };

export const binary = (): string => process.env.FANOUT_BIN || "fanout";

export function cannotStart(cause: Error): Error {
  return new Error(`Cannot start fanout (${cause.message}). Put it on the PATH, or set FANOUT_BIN.`);
}

/** Starts a server, asks it, and waits for it to exit. Closing its input, as an abort does, stops its run. */
export function request<Result>(method: string, params: object, exchange: Exchange): Promise<Result> {
  const { flags, env, cwd, signal, onProgress } = exchange;
  signal?.throwIfAborted();
  const server = spawn(binary(), ["mcp", ...flags], { cwd, env: { ...process.env, ...env } });
  const send = (message: object) => server.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  const cancel = () => server.stdin.end();
  let answer: Message<Result> | undefined;
  let complaint = "";

  // A server that has gone is reported when it closes, with what it said.
  server.stdin.on("error", () => {});
  server.stderr.setEncoding("utf8").on("data", (text: string) => (complaint += text));
  signal?.addEventListener("abort", cancel);
  send({ id: "greeting", method: "initialize", params: GREETING });

  return new Promise<Result>((resolve, reject) => {
    onLines(server.stdout, (line) => {
      let message: Message<Result>;
      try {
        message = JSON.parse(line);
      } catch {
        cancel();
        return reject(cannotStart(new Error(`${binary()} does not speak MCP`)));
      }
      if (message.method === "notifications/progress") {
        onProgress?.(message.params);
      } else if (message.id === "greeting") {
        send({ method: "notifications/initialized" });
        send({ id: "request", method, params: { ...params, _meta: { progressToken: 1 } } });
      } else if (message.id === "request") {
        answer = message;
        server.stdin.end();
      }
    });
    server.on("error", (cause) => reject(cannotStart(cause)));
    server.on("close", (code, killedBy) => {
      if (answer && !answer.error) resolve(answer.result);
      else reject(new Error(answer?.error?.message ?? (complaint.trim() || `fanout ended with ${code ?? killedBy}`)));
    });
  }).finally(() => signal?.removeEventListener("abort", cancel));
}

/** `readline` would also split at U+2028, which JSON strings may hold. */
function onLines(stream: Readable, take: (line: string) => void): void {
  let rest = "";
  stream.setEncoding("utf8").on("data", (text: string) => {
    const lines = (rest + text).split("\n");
    rest = lines.pop() ?? "";
    lines.forEach(take);
  });
}
