"""What each option is called, and what it does."""

import os

from cachepin.fixes import FIXES, betas

SUBSCRIPTION_TERMS = (
    "If you use a subscription: Anthropic's terms neither name nor clearly allow automatic requests such as these."
)

GROUPS: dict[str, dict[str, tuple[str, str]]] = {
    "Fixes": {fix.name: (fix.title, fix.help) for fix in FIXES}
    | {"betas": (betas.TITLE, f"pass changes nothing, and set-match only the order. hold: {betas.HELP}")},
    "Companion": {
        "keep_warm": (
            "Keep caches warm",
            f"Sends small requests with your credential, where that is likely to pay. {SUBSCRIPTION_TERMS}",
        ),
        "keep_warm_daily_usd": ("Most for that in a day, $", "At list prices."),
        "compact": ("Compact a large context", "ask offers it between turns, and auto does it. Your words are kept."),
        "compact_above": ("Compact above, in tokens", "0 is learned from your history."),
        "compact_daily_usd": (
            "Daily limit for compacting, $",
            "At list prices. Each counts as a miss until it is done.",
        ),
        "lean_prompt": ("Load unused tools and skills on demand", "From the next new session on."),
        "session_line": ("Show the cache's time left in the session", ""),
        "hold_lapsed_prompt": (
            "Hold a prompt that would rebuild",
            "Once, for a lapsed cache of 50,000 tokens or more.",
        ),
    },
    "App": {
        "theme": ("Theme", ""),
        "notify_rebuilds": ("Notify of a costly rebuild", "50,000 tokens or more, at most once in ten minutes."),
        "notify_expiry": ("Notify before a large cache expires", ""),
        "notify_limits": ("Notify before a limit or budget is reached", ""),
        "daily_budget_usd": ("Daily budget, $", "0 is none. It warns, and blocks nothing."),
        "monthly_budget_usd": ("Monthly budget, $", ""),
        "claude_folders": ("More Claude folders", f"Separated by “{os.pathsep}”. Those named ~/.claude* are found."),
        "record_bodies": ("Record request bodies", "For the diff command. They hold your prompts; 256 MB are kept."),
        "port": ("Port", "From the service's next start."),
    },
    "Local model": {
        "model": ("GGUF file", ""),
        "context": ("Window, in tokens", "0 is the largest that fits, up to 128K."),
        "kv_type": ("KV type", "auto is the most precise that leaves a window of 64K."),
        "gpu_layers": ("Layers on the GPU", "-1 is as many as fit."),
        "parallel": ("Requests at once", ""),
        "speculation": ("Speculation", "Checks several guessed tokens at once, where that is faster."),
        "projector": ("Vision projector", "auto takes the one beside the model. Or off, or the path of a file."),
        "keep_thinking": ("Keep earlier thinking", "The prompt then only grows. Some models were trained without it."),
        "temperature": ("Temperature", "-1, here and in the next four, is what the request or the model asks for."),
        "top_k": ("Top k", ""),
        "top_p": ("Top p", ""),
        "min_p": ("Min p", ""),
        "repeat_penalty": ("Repeat penalty", ""),
        "cache_ram_mb": ("Cache in RAM, MB", ""),
        "cache_disk_mb": ("Cache on disk, MB", "It holds your prompts. 0 is none."),
        "unload_after_minutes": ("Unload when idle, minutes", "0 is never."),
    },
}
