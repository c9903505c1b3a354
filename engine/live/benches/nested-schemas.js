export const meta = { name: "nested-schemas", description: "Two hundred agents with large results" };
const text = (description) => ({ type: "string", description });
const object = (properties) => ({ type: "object", properties, required: Object.keys(properties), additionalProperties: false });
const list = (items) => ({ type: "array", items });
const place = object({ file: text("Path from the root"), line: { type: "integer", minimum: 1 }, quote: text("The code") });
const finding = object({
  id: text("A short name"), title: text("One line"), severity: { enum: ["low", "medium", "high"] },
  confidence: { type: "number", minimum: 0, maximum: 1 }, places: list(place),
  fix: object({ summary: text("What to do"), steps: list(text("A step")), breaking: { type: "boolean" } }),
});
const REVIEW = object({ summary: text("Overall"), findings: list(finding), tags: list(text("A tag")) });
const VERDICT = object({ reasons: list(object({ claim: text("A claim"), evidence: list(place) })), real: { type: "boolean" } });
const verdicts = await pipeline(
  Array.from({ length: 100 }, (_, index) => index),
  (part) => agent(`Review part ${part}.`, { label: `review ${part}`, schema: REVIEW }),
  (review, part) => agent(`Check:\n${JSON.stringify(review.findings)}`, { label: `check ${part}`, schema: VERDICT }),
);
return verdicts.filter((verdict) => verdict?.real).length;
