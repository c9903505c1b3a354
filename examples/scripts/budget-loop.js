export const meta = {
  name: "budget-loop",
  description: "Look for untested behaviour until nothing new turns up or the budget runs low",
};

const MAX_ROUNDS = 20;
const TOKENS_FOR_A_ROUND = 10_000;
const GAPS = {
  type: "object",
  properties: { gaps: { type: "array", items: { type: "string" } } },
  required: ["gaps"],
};

const gaps = [];
for (let round = 1; round <= MAX_ROUNDS && budget.remaining() >= TOKENS_FOR_A_ROUND; round++) {
  const found = await agent(`Name behaviour that no test covers, other than:\n${gaps.join("\n")}`, {
    label: `round ${round}`,
    schema: GAPS,
  });
  if (!found?.gaps.length) break;
  gaps.push(...found.gaps);
  log(`round ${round}: ${gaps.length} gaps, ${budget.spent()} tokens spent`);
}
return gaps;
