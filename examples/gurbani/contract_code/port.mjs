// A contract command: a JSON line {"suite", "args"} in, and a JSON line {"result"} or {"error"} out.
import { createInterface } from "node:readline";
import { fold } from "./fold.mjs";

const PAUSES = { ";": "heavy", ",": "medium", ".": "light" };

const suites = {
  fold: ({ word }) => fold(word),

  // A line as a reader's app shows it: each word, and the pause (vishraam) that follows it.
  pauses({ line }) {
    if (typeof line !== "string") throw new Error("line must be text");
    return line
      .split(" ")
      .filter(Boolean)
      .map((word) => ({ word: word.replace(/[;,.]$/, ""), pause: PAUSES[word.at(-1)] ?? null }));
  },
};

for await (const request of createInterface({ input: process.stdin })) {
  const { suite, args } = JSON.parse(request);
  try {
    console.log(JSON.stringify({ result: suites[suite](args) }));
  } catch (error) {
    console.log(JSON.stringify({ error: error.message }));
  }
}
