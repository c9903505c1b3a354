export const meta = { name: "notes", description: "Sum up the notes" };
phase("Read");
await agent("Write notes.txt", { label: "writer" });
const notes = await agent("Read notes.txt", { label: "reader" });
await new Promise((resolve) => setTimeout(resolve, 10));
log("read");
return { notes, sum: await agent(`${notes}\nSum up`, { label: "last" }) };
