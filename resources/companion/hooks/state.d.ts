// What the client keeps for us with a conversation. Later releases read it, so a new shape takes a new key.

export interface KeptLeanChoice {
  tools: string[];
  skills: string[];
}

declare module "claude-code" {
  interface PluginState {
    cachepin: { leanChoice: KeptLeanChoice };
  }
}
