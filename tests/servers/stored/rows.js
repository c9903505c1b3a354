export const meta = { name: "rows", description: "Answer rows in two waves" };
const wave = (rows) => parallel(rows.map((row) => () => agent(`Row ${row}`)));
return [...(await wave([0, 1])), ...(await wave([2, 3]))];
