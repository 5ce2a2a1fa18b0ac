// Reads what the user has typed out of the client's transcript. Only there is it told apart from a tool's output or a
// notification, and only there are the words that were typed within a turn, or before a resume.

import type { EngineInterface } from "claude-code";

import { isKeptRow, wordsIn } from "./row.ts";

const CHUNK_BYTES = 2_000_000;
const NEWLINE = 10;
const COMMAND = /^(?=<command-)[^]*?<command-name>(.*?)<\/command-name>(?:\s*<command-args>([^]*)<\/command-args>)?/;
const THE_CLIENTS_OWN = /^(<[a-z]+-[a-z-]+[ >]|\[Request interrupted)/;

type Content = string | { type: string; text?: string; id?: string; name?: string; tool_use_id?: string }[];

/** The client has it, and its types do not. */
interface WithBase64 {
  fromBase64: (text: string) => Uint8Array;
}

interface Line {
  uuid?: string;
  parentUuid?: string | null;
  logicalParentUuid?: string;
  type?: string;
  subtype?: string;
  isSidechain?: boolean;
  isMeta?: boolean;
  isCompactSummary?: boolean;
  origin?: { kind: string };
  message?: { content?: Content };
  attachment?: { type: string; prompt?: Content; origin?: { kind: string }; commandMode?: string; isMeta?: boolean };
  /** What the user wrote when they refused a tool. */
  userFeedback?: string;
  toolUseResult?: { answers?: Record<string, string> } | null;
}

interface Row {
  parent: Row | undefined;
  /** An attachment that follows it. The client hands none of those to a hook. */
  attached?: Row;
  words: string[];
  isOurs: boolean;
}

/** Oldest first, without what was rewound. `handles` are those of the conversation's messages. */
export async function readTyped($: EngineInterface, path: string, handles: string[]): Promise<string[]> {
  const rows = new Rows();
  await forEachLine($, path, (line) => {
    rows.add(line);
  });
  let row = handles.map((handle) => rows.byId.get(handle)).findLast((found) => found !== undefined);
  if (row === undefined) {
    throw new Error("The transcript does not hold this conversation.");
  }
  while (row.attached !== undefined) {
    row = row.attached;
  }
  const newestFirst = [];
  for (; row !== undefined; row = row.isOurs ? undefined : row.parent) {
    newestFirst.push(row.words);
  }
  return newestFirst.reverse().flat();
}

class Rows {
  readonly byId = new Map<string, Row>();
  private latest: Row | undefined;
  private readonly questions = new Set<string | undefined>();

  add(line: Line): void {
    if (line.uuid === undefined || line.isSidechain === true) {
      return;
    }
    const text = line.type === "user" ? textOf(line.message?.content) : "";
    const isOurs = line.origin?.kind !== "human" && isKeptRow(text);
    const words = isOurs ? wordsIn(text) : [...typedIn(line, text), ...this.answersIn(line)];
    const row = { parent: this.parentOf(line), words: words.filter((typed) => typed !== ""), isOurs };
    if (line.type === "attachment" && row.parent !== undefined) {
      row.parent.attached = row;
    }
    this.byId.set(line.uuid, row);
    this.latest = row;
  }

  /** Where the chain is broken, the file's order stands in, so that no word is lost. */
  private parentOf(line: Line): Row | undefined {
    const id = line.parentUuid ?? line.logicalParentUuid;
    if (id === undefined && line.subtype !== "compact_boundary") {
      return undefined;
    }
    return this.byId.get(id ?? "") ?? this.latest;
  }

  private answersIn(line: Line): string[] {
    const blocks = Array.isArray(line.message?.content) ? line.message.content : [];
    for (const block of blocks.filter(({ name }) => name === "AskUserQuestion")) {
      this.questions.add(block.id);
    }
    const isAnAnswer = blocks.some((block) => this.questions.has(block.tool_use_id));
    const answers = Object.entries((isAnAnswer ? line.toolUseResult?.answers : undefined) ?? {});
    return answers.map(([question, answer]) => `[You asked: ${question}]\n${answer}`);
  }
}

function typedIn(line: Line, text: string): string[] {
  const { attachment } = line;
  if (attachment?.type === "queued_command") {
    const isAPrompt = attachment.commandMode === "prompt" && attachment.isMeta !== true;
    const isTyped = attachment.origin === undefined ? isAPrompt : attachment.origin.kind === "human";
    return isTyped ? [textOf(attachment.prompt)] : [];
  }
  if (typeof line.userFeedback === "string") {
    return [line.userFeedback];
  }
  // Older clients name no origin.
  const isTyped = line.origin === undefined ? !THE_CLIENTS_OWN.test(text) : line.origin.kind === "human";
  if (!isTyped || line.isMeta === true || line.isCompactSummary === true) {
    return [];
  }
  const [, command, args = ""] = COMMAND.exec(text) ?? [];
  return [command === undefined ? text : `${command} ${args}`.trimEnd()];
}

function textOf(content: Content | undefined): string {
  if (Array.isArray(content)) {
    return content.flatMap((block) => (block.type === "text" ? [block.text] : [])).join("\n");
  }
  return content ?? "";
}

async function forEachLine($: EngineInterface, path: string, take: (line: Line) => void): Promise<void> {
  const decoder = new TextDecoder();
  let rest = new Uint8Array();
  for (let offset = 0; ; offset += CHUNK_BYTES) {
    const { base64 } = await $.fs.read(path, { as: "bytes", offset, length: CHUNK_BYTES });
    const chunk = (Uint8Array as unknown as WithBase64).fromBase64(base64);
    const bytes = new Uint8Array(rest.length + chunk.length);
    bytes.set(rest);
    bytes.set(chunk, rest.length);
    const end = bytes.lastIndexOf(NEWLINE) + 1;
    for (const text of decoder.decode(bytes.slice(0, end)).split("\n")) {
      take(parsed(text));
    }
    if (chunk.length < CHUNK_BYTES) {
      return;
    }
    rest = bytes.slice(end);
  }
}

/** A client that was killed may have left half a line. */
function parsed(text: string): Line {
  try {
    return (JSON.parse(text) as Line | null) ?? {};
  } catch {
    return {};
  }
}
