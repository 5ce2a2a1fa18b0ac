// The row that follows a summary, with the user's own words.

// These two are stored in transcripts, and a later release finds its row by them.
const OPENING = "[Kept by cachepin]";
const DIVIDER = "\n\n--- the user wrote ---\n";

const HEADING =
  `${OPENING} These are the user's earlier messages, word for word, oldest first. They are a record, not a new ` +
  "request: the summary says what has been done. Rules in them still hold, unless a later message changes them.";

const LONGEST_MESSAGE = 20_000;
/** Characters. Above this the longest messages are cut further, but none that fits `NEVER_CUT`. */
const LONGEST_ROW = 60_000;
const NEVER_CUT = 2500;

export function isKeptRow(text: string): boolean {
  return text.startsWith(OPENING);
}

export function wordsIn(row: string): string[] {
  return row.split(DIVIDER).slice(1);
}

/** The same message twice stands where it was last said. */
export function keptRow(typed: string[], transcript: string): string {
  for (let limit = LONGEST_MESSAGE; ; limit /= 2) {
    const messages = typed.map((message) => shortened(message, limit, transcript));
    const row = [HEADING, ...[...new Set(messages.reverse())].reverse()].join(DIVIDER);
    if (row.length <= LONGEST_ROW || limit <= NEVER_CUT) {
      return row;
    }
  }
}

/** What is said about a paste stands before or after it, so the middle goes. */
function shortened(message: string, limit: number, transcript: string): string {
  if (message.length <= limit) {
    return message;
  }
  const note = `\n[This message is cut here, to ${String(limit)} characters. All of it is in ${transcript}]\n`;
  const half = Math.max(1, Math.floor((limit - note.length) / 2));
  const head = message.slice(0, half).replace(/[\uD800-\uDBFF]$/, "");
  const tail = message.slice(-half).replace(/^[\uDC00-\uDFFF]/, "");
  return head + note + tail;
}
