export const meta = {
  name: "one-agent",
  description: "Ask one agent one question",
};

const question = args?.question ?? "What does this repository do? Answer in three sentences.";
return await agent(question, { label: "answer" });
