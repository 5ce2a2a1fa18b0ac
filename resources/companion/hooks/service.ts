// Finds the service, starts it if need be, and asks it.

import type { EngineInterface, HttpInit, HttpResponse } from "claude-code";

import { expectedProof, newChallenge } from "./proof.ts";
import { PROTOCOL } from "./protocol.ts";
import type { Address } from "./protocol.ts";
import { state } from "./session.ts";

export const ANSWER_MS = 2000;
export const STAND_ASIDE_MS = 30_000;
const START_MS = 25_000;

interface Installation {
  home: string;
  start: string[];
}

/** Undefined where the service is down, slow or of another version. We then stand aside for a while. */
export async function ask(
  $: EngineInterface,
  route: string,
  body: string,
  timeoutMs: number,
): Promise<string | undefined> {
  if (Date.now() < state.asideUntil) {
    return undefined;
  }
  try {
    const service = await connect($);
    const headers = { authorization: `Bearer ${service.token}`, "x-cachepin-protocol": String(PROTOCOL) };
    const response = await fetchFrom($, service, `companion/${route}`, { method: "POST", headers, body, timeoutMs });
    if (response.ok) {
      return response.text;
    }
  } catch {
    // The service is away, which is no fault of this session's.
  }
  state.address = undefined;
  state.asideUntil = Date.now() + STAND_ASIDE_MS;
  return undefined;
}

export async function readInstallation($: EngineInterface): Promise<Installation> {
  return JSON.parse(await $.fs.read(`${$.plugin.root}/cachepin.json`)) as Installation;
}

/** Whoever holds the port gets neither the token nor a body before it has shown to be ours. */
async function connect($: EngineInterface): Promise<Address> {
  const installation = await readInstallation($);
  if (state.address === undefined || !(await isOurs($, state.address))) {
    state.address = await findService($, installation);
  }
  if (state.address === undefined) {
    // `cachepin stop` holds for the sessions that were running.
    const wasStopped = state.hasMetTheService && (await $.fs.exists(`${installation.home}/stopped`));
    if (!wasStopped) {
      await $.process.run(installation.start, { timeoutMs: START_MS });
      state.address = await findService($, installation);
    }
  } else if (!state.hasMetTheService) {
    // Only the helper knows which cachepin is installed now. It replaces a service that is older.
    void $.process.run(installation.start, { timeoutMs: START_MS }).catch(() => undefined);
  }
  if (state.address === undefined) {
    throw new Error("The service is not running.");
  }
  state.hasMetTheService = true;
  return state.address;
}

async function findService($: EngineInterface, installation: Installation): Promise<Address | undefined> {
  const file = `${installation.home}/service.json`;
  if (!(await $.fs.exists(file))) {
    return undefined;
  }
  const written = JSON.parse(await $.fs.read(file)) as Address;
  return (await isOurs($, written)) ? written : undefined;
}

/** Throws for a service that holds the port and does not answer. Starting another would not help. */
async function isOurs($: EngineInterface, where: Address): Promise<boolean> {
  const startedAt = Date.now();
  try {
    const challenge = newChallenge();
    const response = await fetchFrom($, where, `health?challenge=${challenge}`, {});
    const health = JSON.parse(response.text) as { proof?: string };
    return health.proof === (await expectedProof(where.token, challenge, where.socket ? 0 : where.port));
  } catch (error) {
    if (Date.now() - startedAt >= ANSWER_MS) {
      throw error;
    }
    return false;
  }
}

function fetchFrom($: EngineInterface, service: Address, route: string, init: HttpInit): Promise<HttpResponse> {
  const url = `http://127.0.0.1:${String(service.port)}/_cachepin/${route}`;
  const socketPath = service.socket ?? undefined;
  return $.http.fetch(url, { timeoutMs: ANSWER_MS, ...init, socketPath, redirect: "manual" });
}
