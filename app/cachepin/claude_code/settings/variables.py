"""The names of Claude Code's variables that we read or set."""

BASE_URL = "ANTHROPIC_BASE_URL"
STAMP_SWITCH = "CLAUDE_CODE_ATTRIBUTION_HEADER"
TOOL_SEARCH = "ENABLE_TOOL_SEARCH"
TOKEN = "ANTHROPIC_AUTH_TOKEN"
KEYS = ("ANTHROPIC_API_KEY", TOKEN)
CUSTOM_HEADERS = "ANTHROPIC_CUSTOM_HEADERS"
KEEP_FLAGS_VISIBLE = "CLAUDE_CODE_DISABLE_TERMINAL_TITLE"
"""A client that runs on Node then leaves its process's title alone, and with it its command line."""
URL_BEFORE_RUN = "CACHEPIN_URL_BEFORE_RUN"
"""Our own. `cachepin run` keeps in it the shell's URL, which its route replaces."""
PLACEHOLDER_TOKEN = "cachepin-local-model"
MAIN_MODELS = (
    "ANTHROPIC_MODEL",
    "ANTHROPIC_DEFAULT_OPUS_MODEL",
    "ANTHROPIC_DEFAULT_SONNET_MODEL",
    "ANTHROPIC_DEFAULT_HAIKU_MODEL",
)
MODELS = (*MAIN_MODELS, "ANTHROPIC_SMALL_FAST_MODEL", "CLAUDE_CODE_SUBAGENT_MODEL")
MODEL_LABELS = {name: f"{name}_NAME" for name in MAIN_MODELS if name != "ANTHROPIC_MODEL"}
"""What the client shows for each tier. A switcher that keeps Claude's names puts the real model here."""
WINDOW = "CLAUDE_CODE_MAX_CONTEXT_TOKENS"
OUTPUT_LIMIT = "CLAUDE_CODE_MAX_OUTPUT_TOKENS"
PROXY_EXEMPTIONS = ("NO_PROXY", "no_proxy")
OFF_BEHIND_A_PROXY = {
    TOOL_SEARCH: "true",
    "CLAUDE_CODE_ENABLE_FINE_GRAINED_TOOL_STREAMING": "1",
    "CLAUDE_CODE_GATEWAY_HINT_HEADERS": "1",
}
"""What the client switches off for a URL that is not Anthropic's, with the values that switch it back on."""
FOR_THE_LOCAL_MODEL = (*MAIN_MODELS, WINDOW, OUTPUT_LIMIT, TOKEN)
SET_WITH_A_ROUTE = (*PROXY_EXEMPTIONS, *OFF_BEHIND_A_PROXY, *FOR_THE_LOCAL_MODEL, KEEP_FLAGS_VISIBLE)
CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": "Amazon Bedrock",
    "CLAUDE_CODE_USE_MANTLE": "Amazon Bedrock (Mantle)",
    "CLAUDE_CODE_USE_VERTEX": "Google Cloud",
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD": "Google Cloud",
    "CLAUDE_CODE_USE_FOUNDRY": "Microsoft Foundry",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS": "AWS",
}
