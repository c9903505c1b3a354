export const meta = {
  name: "parallel-review",
  description: "Review the code from several angles at once, then merge the reviews",
  phases: [{ title: "Review" }, { title: "Merge" }],
};

const target = args?.target ?? "the uncommitted changes";
const angles = ["correctness", "security", "performance", "tests", "readability"];

phase("Review");
const reviews = await parallel(
  angles.map((angle) => () => agent(`Review ${target} for ${angle} only.`, { label: angle, agentType: "Explore" })),
);

// A failed agent leaves null in its place.
const missing = angles.filter((_, index) => reviews[index] === null);
if (missing.length === angles.length) throw new Error("no review came back");

phase("Merge");
const summary = await agent(
  `Merge these reviews into one list, worst first.\n\n${reviews.filter(Boolean).join("\n\n---\n\n")}`,
  { label: "merge" },
);
return { summary, missing };
