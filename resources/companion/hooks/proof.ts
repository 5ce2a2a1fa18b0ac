// The service proves that it is ours with the token, which it never sends.

const BLOCK_BYTES = 64;
const INNER_PAD = 0x36;
const OUTER_PAD = 0x5c;

export function newChallenge(): string {
  return hex(crypto.getRandomValues(new Uint8Array(16)));
}

/** HMAC-SHA256, built from the only thing that a mod's `crypto` has: a digest. */
export async function expectedProof(token: string, challenge: string, port: number): Promise<string> {
  const encoder = new TextEncoder();
  const given = encoder.encode(token);
  const key = new Uint8Array(BLOCK_BYTES);
  key.set(given.length > BLOCK_BYTES ? await sha256(given) : given);
  const message = encoder.encode(`${challenge} ${String(port)}`);
  const inner = await sha256([...key.map((byte) => byte ^ INNER_PAD), ...message]);
  return hex(await sha256([...key.map((byte) => byte ^ OUTER_PAD), ...inner]));
}

async function sha256(bytes: ArrayLike<number>): Promise<Uint8Array> {
  return new Uint8Array(await crypto.subtle.digest("SHA-256", Uint8Array.from(bytes)));
}

function hex(bytes: Uint8Array): string {
  return [...bytes].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}
