// Reads the few facts that we report out of a model request, without parsing its body.

import type { Send } from "./protocol.ts";

const MESSAGES_URL = /^(https?:\/\/)(?:[^/]*@)?([^/?#]+)([^?#]*)\/v1\/messages(\/count_tokens)?(?:\?|$)/;
const MODEL = /"model":"([^"\\]*)"/;
const ONE_TOKEN = /"max_tokens":1[,}]/;
const ANTHROPIC = /\.(anthropic\.com|claude\.com|claude\.ai)(:\d+)?$/;

export interface ModelRequest {
  send: Send;
  onlyCounts: boolean;
}

/** Undefined for anything but a request of the Messages API. A URL's path and password may be secret, and stay here. */
export function readRequest(url: string, body: string): ModelRequest | undefined {
  const match = MESSAGES_URL.exec(url);
  if (match === null) {
    return undefined;
  }
  const [, scheme = "", address = "", path = "", countTokens] = match;
  const send: Send = {
    origin: scheme + address,
    routed: path.startsWith("/_cachepin/"),
    model: MODEL.exec(body)?.[1] ?? "",
    hasTools: body.includes('"tools":[{'),
    openingShare: openingShare(body),
    startedAt: Date.now(),
    status: 0,
    requestId: undefined,
  };
  return { send, onlyCounts: countTokens !== undefined };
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

export function asksForOneToken(body: string): boolean {
  return ONE_TOKEN.test(body);
}

/** No answer of the service can make us change a body that goes to Anthropic. */
export function mayBeFixed(send: Send): boolean {
  return !send.routed && !ANTHROPIC.test(send.origin);
}

export function succeeded(send: Send): boolean {
  return send.status >= 200 && send.status < 300;
}
