// Reads the few facts that we report out of a model request. Most bodies need not be parsed for that.

import type { Send } from "./protocol.ts";

const URL_PARTS = /^(https?:\/\/)(?:[^/]*@)?([^/?#]+)([^?#]*)/;
const MESSAGES_PATH = /\/v1\/messages(?:\/count_tokens)?$/;
const BEDROCK_PATH = /\/model\/(.+)\/invoke(?:-with-response-stream)?$/;
const VERTEX_PATH = /\/publishers\/anthropic\/models\/([^/]+):(?:streamRawPredict|rawPredict)$/;
const COUNTING_PATH = /\/count_tokens$|\/count-tokens:rawPredict$/;
const MODEL = /"model":"([^"\\]*)"/;
/** These may also stand in a tool's input, so they only say that the body has to be parsed. */
const RARE_FIELDS = /"speed":"fast"|"inference_geo":"us"|"budget_tokens":|"max_tokens":1[,}]/;
const ANTHROPIC = /\.(anthropic\.com|claude\.com|claude\.ai)(:\d+)?$/;

export const REFRESH_PROMPT = ".";

export interface ModelRequest {
  send: Send;
  onlyCounts: boolean;
  looksLikeARefresh: boolean;
}

interface Fields {
  speed?: string;
  inference_geo?: string;
  thinking?: { type?: string };
  max_tokens?: number;
  messages?: { role: string; content: string | { text?: string }[] }[];
}

/** Undefined for anything but a request to a model. A URL's path and password may be secret, and stay here. */
export function readRequest(url: string, body: string): ModelRequest | undefined {
  const [, scheme = "", address = "", path = ""] = URL_PARTS.exec(url) ?? [];
  const cloudsModel = (BEDROCK_PATH.exec(path) ?? VERTEX_PATH.exec(path))?.[1];
  if (cloudsModel === undefined && !MESSAGES_PATH.test(path)) {
    return undefined;
  }
  const fields = RARE_FIELDS.test(body) ? (JSON.parse(body) as Fields) : {};
  const send: Send = {
    origin: scheme + address,
    routed: path.startsWith("/_cachepin/"),
    cloud: cloudsModel !== undefined,
    model: cloudsModel === undefined ? (MODEL.exec(body)?.[1] ?? "") : decodeURIComponent(cloudsModel),
    hasTools: body.includes('"tools":[{'),
    fast: fields.speed === "fast",
    usOnly: fields.inference_geo === "us",
    hasThinkingBudget: fields.thinking?.type === "enabled",
    openingShare: openingShare(body),
    startedAt: Date.now(),
    status: 0,
    requestId: undefined,
  };
  return { send, onlyCounts: COUNTING_PATH.test(path), looksLikeARefresh: looksLikeARefresh(fields) };
}

/** The client asks for one token too, when it checks a model's name. */
function looksLikeARefresh(fields: Fields): boolean {
  const content = fields.messages?.findLast((message) => message.role === "user")?.content;
  const text = typeof content === "string" ? content : content?.at(-1)?.text;
  return fields.max_tokens === 1 && text?.trim() === REFRESH_PROMPT;
}

/** The client writes its messages first, and the system prompt after them. */
function openingShare(body: string): number | undefined {
  if (body.includes('"role":"assistant"')) {
    return undefined;
  }
  const start = body.indexOf('"messages":[');
  const end = body.indexOf('],"system":');
  return start >= 0 && end > start ? (end - start) / body.length : undefined;
}

/** No answer of the service can make us change a body that goes to Anthropic. */
export function mayBeFixed(send: Send): boolean {
  return !send.routed && !send.cloud && !ANTHROPIC.test(send.origin);
}

export function succeeded(send: Send): boolean {
  return send.status >= 200 && send.status < 300;
}
