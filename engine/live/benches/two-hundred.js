export const meta = { name: "two-hundred", description: "A hundred workers, each with a judge" };

const parts = Array.from({ length: 100 }, (_, index) => index);
const verdicts = await pipeline(
  parts,
  (part) => agent(`Do part ${part}.`, { label: `work ${part}`, phase: "Work" }),
  (work, part) => agent(`Check this work:\n${work}`, { label: `check ${part}`, phase: "Check" }),
);
return verdicts.filter(Boolean).length;
