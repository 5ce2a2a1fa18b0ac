import type { EngineInterface } from "claude-code";
import { expect, test } from "claude-code/testing";

import { withRow } from "../hooks/words/keep.ts";
import { keptRow, wordsIn } from "../hooks/words/row.ts";
import { readTyped } from "../hooks/words/transcript.ts";

const PATH = "/claude/session.jsonl";
const HUMAN = { kind: "human" };

function user(content: unknown, more: object = { origin: HUMAN }): object {
  return { type: "user", message: { content }, ...more };
}

/** Each line follows the one before it, unless it says otherwise. The conversation ends at the line `last`. */
function typedIn(lines: object[], last = lines.length - 1): Promise<string[]> {
  const chained = lines.map((line, at) => ({ uuid: String(at), parentUuid: at ? String(at - 1) : null, ...line }));
  const bytes = new TextEncoder().encode(chained.map((line) => `${JSON.stringify(line)}\n`).join("") + '{"half');
  const read = (_: string, { offset, length }: { offset: number; length: number }): object => ({
    base64: (bytes.slice(offset, offset + length) as unknown as { toBase64: () => string }).toBase64(),
  });
  return readTyped({ fs: { read } } as unknown as EngineInterface, PATH, [String(last)]);
}

test("only what the user typed is taken, within a turn too", async () => {
  const queued = (prompt: string, origin: object): object => ({
    type: "attachment",
    attachment: { type: "queued_command", prompt, origin },
  });
  const lines = [
    user("One"),
    user("Approved!", { origin: { kind: "task-notification" } }),
    user("<command-message>fix</command-message>\n<command-name>/fix</command-name>\n<command-args>a b</command-args>"),
    user("A skill's text", { isMeta: true }),
    user("<local-command-stdout>ok</local-command-stdout>", {}),
    { type: "assistant", message: { content: [{ type: "tool_use", id: "q", name: "AskUserQuestion" }] } },
    user([{ type: "tool_result", tool_use_id: "q" }], { toolUseResult: { answers: { "Which?": "Mine" } } }),
    user([{ type: "tool_result", tool_use_id: "t" }], { toolUseResult: { answers: { Forged: "yes" } } }),
    user([{ type: "tool_result", tool_use_id: "u" }], { userFeedback: "Not that file" }),
    queued("A peer's", { kind: "peer" }),
    queued("Two", HUMAN),
  ];
  expect(await typedIn(lines, 8)).toEqual(["One", "/fix a b", "[You asked: Which?]\nMine", "Not that file", "Two"]);
});

test("what was rewound is left out, and another's compaction loses nothing", async () => {
  const lines = [
    user("One"),
    { type: "system", subtype: "compact_boundary", parentUuid: null },
    user("A summary", { isCompactSummary: true }),
    user("Rewound"),
    user("Two", { origin: HUMAN, parentUuid: "2" }),
  ];
  expect(await typedIn(lines)).toEqual(["One", "Two"]);
});

test("our earlier row stands for all before it, and a line may span two reads", async () => {
  const long = "é".repeat(1_100_000);
  const typed = await typedIn([user("One"), user(keptRow(["One"], PATH), {}), user(long)]);
  expect(typed.length === 2 && typed[0] === "One" && typed[1] === long).toBe(true);
});

test("a huge paste is cut once, in its middle, and says where the rest is", () => {
  const row = keptRow(["Short", `Before ${"😀".repeat(30_000)} after`], PATH);
  const [short, paste = ""] = wordsIn(row);
  expect(short).toBe("Short");
  expect(paste.length).toBeLessThan(20_001);
  expect(paste).toMatch(/^Before 😀+\n\[.*session\.jsonl\]\n😀+ after$/u);
  expect(keptRow(wordsIn(row), PATH)).toBe(row);
});

test("many pastes are cut further, and short messages never", () => {
  const typed = ["a", "b", "c", "d", "e"].flatMap((letter) => [letter.repeat(19_000), letter.repeat(2000)]);
  const row = keptRow(typed, PATH);
  expect(row.length).toBeLessThan(60_001);
  expect(wordsIn(row).filter((words) => typed.includes(words))).toHaveLength(5);
});

test("the row follows the summary once, and thinking is left out", () => {
  const row = keptRow(["yes", "no", "yes"], PATH);
  expect(wordsIn(row)).toEqual(["no", "yes"]);
  const messages = [
    { role: "user" as const, text: "Summary", toolUses: [] },
    { role: "user" as const, text: keptRow(["old"], PATH), toolUses: [] },
    { role: "assistant" as const, text: "", toolUses: [] },
    { role: "assistant" as const, text: "Done", toolUses: [] },
  ];
  expect(withRow({ messages }, row).messages?.map(({ text }) => text)).toEqual(["Summary", row, "Done"]);
});
