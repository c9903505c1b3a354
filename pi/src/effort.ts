import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

export type Level = ReturnType<ExtensionAPI["getThinkingLevel"]>;

const LEVELS: Level[] = ["off", "minimal", "low", "medium", "high", "xhigh", "max"];

/**
 * Raises Pi's effort, and gives the user's own back.
 *
 * Pi lowers a level to what the model supports. It never saves one that an extension sets as the default.
 */
export class Effort {
  readonly #pi: ExtensionAPI;
  /** The user's own level, while the present model is too weak to give it back. */
  #owed: Level | undefined;

  constructor(pi: ExtensionAPI) {
    this.#pi = pi;
  }

  /** Asks for the model's highest effort, and returns the user's own. */
  raise(): Level {
    const before = this.#pi.getThinkingLevel();
    this.#pi.setThinkingLevel("max");
    // A level that is already the model's highest may be a higher default, lowered.
    const saved = this.#pi.getSettings().defaultThinkingLevel ?? before;
    const wasLowered = this.#pi.getThinkingLevel() === before && LEVELS.indexOf(saved) > LEVELS.indexOf(before);
    const own = this.#owed ?? (wasLowered ? saved : before);
    this.#owed = undefined;
    return own;
  }

  restore(own: Level): void {
    this.#pi.setThinkingLevel(own);
    this.#owed = this.#pi.getThinkingLevel() === own ? undefined : own;
  }

  /** Gives a new model the level that the last one could not take. */
  repay(): void {
    if (this.#owed) this.restore(this.#owed);
  }
}
