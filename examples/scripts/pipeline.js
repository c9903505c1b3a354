export const meta = {
  name: "pipeline",
  description: "Summarise each file and check each summary, with no barrier between the stages",
  phases: [{ title: "Summarise" }, { title: "Check" }],
};

const files = args?.files ?? ["README.md", "Cargo.toml", "clippy.toml"];

// Stages overlap, so each call names its phase.
const summaries = await pipeline(
  files,
  (file) => agent(`Summarise ${file} in one paragraph.`, { label: `summarise ${file}`, phase: "Summarise" }),
  (summary, file) =>
    agent(`Check this summary against ${file}, and reply with a corrected one.\n\n${summary}`, {
      label: `check ${file}`,
      phase: "Check",
    }),
);
return Object.fromEntries(files.map((file, index) => [file, summaries[index]]));
