// What bindings.rs gives prelude.js.

interface Native {
  args?: string;
  meta: string;
  phase?: string;
  cwd: string;
  budget?: number;
  maxItems: number;
  traceCalls: boolean;
  keepResult: boolean;
  fixedSchemas: boolean;
  settleName: string;
  unsettledName: string;
  agent(call: Record<string, string | string[] | number | boolean | undefined>): number;
  workflow(call: Record<string, string | undefined>): number;
  timer(delayMs: number): number;
  clearTimer(id: number): void;
  schemaEdited(): void;
  spent(): number;
  log(text: string): void;
  dropped(what: string, error: unknown): void;
  unknownOption(name: string, place: Error): void;
  returned(json?: string): void;
  threw(error: unknown): void;
  standard(): Record<string, unknown>;
}

interface Waiter {
  resolve(value: unknown): void;
  reject?(error: Error): void;
  error?: Error;
}

type Callback = (...values: unknown[]) => unknown;
type Pair = [string, string];
