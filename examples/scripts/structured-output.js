export const meta = {
  name: "structured-output",
  description: "List suspected bugs as data, then have each one verified",
  phases: [{ title: "Find" }, { title: "Verify" }],
};

const record = (properties) => ({ type: "object", properties, required: Object.keys(properties) });
const BUGS = record({
  bugs: {
    type: "array",
    maxItems: 10,
    items: record({
      file: { type: "string" },
      claim: { type: "string" },
      severity: { enum: ["low", "medium", "high"] },
    }),
  },
});
const VERDICT = record({ reason: { type: "string" }, real: { type: "boolean" } });

phase("Find");
const found = await agent(`List likely bugs in ${args?.target ?? "this repository"}.`, { label: "find", schema: BUGS });
const bugs = found?.bugs ?? [];

phase("Verify");
const verdicts = await parallel(
  bugs.map(
    ({ file, claim }) =>
      () =>
        agent(`Try to disprove this claim about ${file}: ${claim}`, { label: `verify ${file}`, schema: VERDICT }),
  ),
);
return bugs.filter((_, index) => verdicts[index]?.real);
