// The two lists that we change. Text that is not as we know it stays as it is.
//
// After a resume the client asks again about each list that we left alone. So these depend on their arguments only.

const ENTRY = /^- (\S+?)(?::(?: |$)|$)/;

/** An entry runs up to the next line that begins with a dash, so a doubt never costs another skill its text. */
export function withSkillsByName(list: string, names: string[]): string {
  const kept: string[] = [];
  let isShortening = false;
  for (const line of list.split("\n")) {
    if (line.startsWith("- ") || line === "") {
      const name = ENTRY.exec(line)?.[1] ?? "";
      isShortening = names.includes(name);
      kept.push(isShortening ? `- ${name}` : line);
    } else if (!isShortening) {
      kept.push(line);
    }
  }
  return kept.join("\n");
}

export function isAListOfDeferredTools(text: string): boolean {
  return text.split("\n")[0]?.includes("select:") ?? false;
}

/** For the first list of deferred tools. Later ones name an MCP server's tools, or ours. */
export function withDeferredTools(list: string, names: string[]): string {
  const [heading = "", ...lines] = list.split("\n");
  const hasBuiltInTools = lines.some((line) => /^[A-Z]\w+$/.test(line));
  if (!isAListOfDeferredTools(list) || !hasBuiltInTools || names.some((name) => lines.includes(name))) {
    return list;
  }
  return [heading, ...names, ...lines].join("\n");
}
