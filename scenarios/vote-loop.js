export const meta = {
  name: "vote-loop",
  description: "One worker, then nine judges vote, round after round until they all agree",
  phases: [{ title: "Work" }, { title: "Vote" }],
};

const JUDGES = 9;
const MAX_ROUNDS = 100;
const VOTE = {
  type: "object",
  properties: { reason: { type: "string" }, approve: { type: "boolean" } },
  required: ["reason", "approve"],
};
const goal = args?.goal ?? "Review this repository.";

let objections = "";
for (let round = 1; round <= MAX_ROUNDS; round++) {
  const work = await agent(goal + objections, { label: `worker ${round}`, phase: "Work" });
  const vote = (judge) => () =>
    agent(`${work}\n\nDoes this meet the goal? ${goal}`, {
      label: `judge ${round}.${judge}`,
      phase: "Vote",
      schema: VOTE,
    });
  const votes = await parallel(Array.from({ length: JUDGES }, (_, index) => vote(index + 1)));
  const against = votes.filter((cast) => !cast?.approve);
  if (against.length === 0) return { agreed: true, rounds: round, work };
  const reasons = against.map((cast) => cast?.reason).join("\n");
  objections = `\n\nYour last answer:\n${work}\n\nThe objections to it:\n${reasons}`;
}
return { agreed: false, rounds: MAX_ROUNDS };
