import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";

import { Effort, type Level } from "./effort.ts";
import type { Tools } from "./tools.ts";

/** Names the session's entries, and the status line. */
const KEY = "fanout-ultracode";

/** Stored in the session at each change, so a branch's last entry is its mode. */
interface State {
  format: 1;
  on: boolean;
  /** Output tokens for each workflow, as the user wrote them. */
  budget?: string;
  /** The level to give back. */
  ownEffort?: Level;
}

const OFF: State = { format: 1, on: false };

/** Whether ultracode is on, and all that follows from it. */
export class Mode {
  readonly #pi: ExtensionAPI;
  readonly #tools: Tools;
  readonly #effort: Effort;
  #state = OFF;

  constructor(pi: ExtensionAPI, tools: Tools) {
    this.#pi = pi;
    this.#tools = tools;
    this.#effort = new Effort(pi);
  }

  get isOn(): boolean {
    return this.#state.on;
  }

  /** Changes nothing if fanout is missing or refuses the budget. */
  async change(changes: Partial<State>, ctx: ExtensionContext): Promise<void> {
    const next = { ...this.#state, ...changes };
    if (next.on || changes.budget) await this.#tools.load(next.budget);
    this.#enter(next, ctx);
    this.#pi.appendEntry(KEY, this.#state);
  }

  async followBranch(ctx: ExtensionContext): Promise<void> {
    const entries = ctx.sessionManager.getBranch().filter((entry) => entry.type === "custom");
    const stored = (entries.findLast((entry) => entry.customType === KEY)?.data ?? OFF) as State;
    if (stored.on) await this.#tools.load(stored.budget);
    this.#enter(stored, ctx);
  }

  followModel(ctx: ExtensionContext): void {
    if (this.isOn) this.#effort.raise();
    else this.#effort.repay();
    this.showStatus(ctx);
  }

  /** Ends the session's workflows and gives the effort back. The stored mode stays, for a resume. */
  async leave(): Promise<void> {
    if (this.#state.ownEffort) this.#effort.restore(this.#state.ownEffort);
    await this.#tools.cancelAll();
  }

  describe(): string {
    const { on, budget } = this.#state;
    const parts = [`ultracode ${on ? "on" : "off"}`, `effort ${this.#pi.getThinkingLevel()}`];
    return (budget ? [...parts, `budget ${budget}`] : parts).join(" · ");
  }

  showStatus(ctx: ExtensionContext): void {
    ctx.ui.setStatus(KEY, this.isOn ? this.describe() : undefined);
  }

  #enter(next: State, ctx: ExtensionContext): void {
    const { ownEffort } = this.#state;
    if (next.on) {
      const before = this.#effort.raise();
      this.#state = { ...next, ownEffort: ownEffort ?? next.ownEffort ?? before };
      this.#tools.offer(next.budget);
    } else {
      this.#state = { ...next, ownEffort: undefined };
      if (ownEffort) this.#effort.restore(ownEffort);
      this.#tools.withdraw();
    }
    this.showStatus(ctx);
  }
}
