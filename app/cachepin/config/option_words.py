"""What each option is called, and what it does."""

import os

from cachepin.fixes import FIXES, betas

SUBSCRIPTION_TERMS = (
    "If you use a subscription: Anthropic's terms neither name nor clearly allow automatic requests such as these."
)

FOR_OTHER_SERVERS = "Requests to other servers"
FOR_CLAUDE = "Saving with Claude"
FOR_WARNINGS = "Warnings"
FOR_THE_APP = "App"
FOR_THE_LOCAL_MODEL = "Local model"

GROUPS: dict[str, dict[str, tuple[str, str]]] = {
    FOR_OTHER_SERVERS: {fix.name: (fix.title, fix.help) for fix in FIXES}
    | {"betas": (betas.TITLE, f"With “Hold”: {betas.HELP}")},
    FOR_CLAUDE: {
        "keep_warm": (
            "Keep caches warm",
            f"Sends small requests with your credential, where that is likely to pay. {SUBSCRIPTION_TERMS}",
        ),
        "keep_warm_daily_usd": ("Daily limit for keeping warm", "At list prices."),
        "compact": ("Compact a large context", "Between turns, while the cache is warm. Your words are kept."),
        "compact_above": ("Compact above", "Automatic is learned from your history."),
        "compact_daily_usd": (
            "Daily limit for compacting",
            "At list prices.",
        ),
        "lean_prompt": ("Load unused tools and skills on demand", "From the next new session on."),
        "session_line": ("Show a line in large sessions", "With the context and the cache's time left."),
        "session_line_above": ("Show that line above", "It is also shown near a limit."),
        "warn_before_rebuild": ("Show the price before a rebuild", "On a resume, /model and /fast."),
        "hold_lapsed_prompt": (
            "Hold a prompt that would rebuild",
            "Once, for an expired cache of 50,000 tokens or more.",
        ),
    },
    FOR_WARNINGS: {
        "notify_rebuilds": ("Notify of a costly rebuild", "50,000 tokens or more, at most once in ten minutes."),
        "notify_expiry": ("Notify before a large cache expires", ""),
        "notify_limits": ("Notify before a limit or budget is reached", ""),
        "daily_budget_usd": ("Daily budget", "It warns, and blocks nothing."),
        "monthly_budget_usd": ("Monthly budget", ""),
    },
    FOR_THE_APP: {
        "theme": ("Theme", ""),
        "source_name": ("Your name in exports and reports", "Machines with the same name count as one person."),
        "claude_folders": ("More Claude folders", f"Separated by “{os.pathsep}”. Those named ~/.claude* are found."),
        "record_bodies": ("Record request bodies", "For the diff command. They hold your prompts; 256 MB are kept."),
        "port": ("Port", "From the service's next start."),
    },
    FOR_THE_LOCAL_MODEL: {
        "model": ("GGUF file", ""),
        "context": ("Context window", "Automatic is the largest that fits, up to 128K."),
        "kv_type": ("Precision of the cache", "Automatic is the most precise that leaves a window of 64K."),
        "gpu_layers": ("Layers on the GPU", "Automatic is as many as fit."),
        "parallel": ("Requests at once", ""),
        "threads": ("Most threads", "Automatic is one for each performance core. Busy cores are left alone."),
        "chat_template": ("Chat template", "The path of a Jinja file, to use in place of the model's own."),
        "speculation": ("Speculation", "Checks several guessed tokens at once, where that is faster."),
        "projector": ("Vision projector", "auto takes the one beside the model. Or off, or the path of a file."),
        "keep_thinking": ("Keep earlier thinking", "The prompt then only grows. Some models were trained without it."),
        "temperature": (
            "Temperature",
            "Automatic, here and below, is what the request or the model asks for.",
        ),
        "top_k": ("Top k", ""),
        "top_p": ("Top p", ""),
        "min_p": ("Min p", ""),
        "repeat_penalty": ("Repeat penalty", ""),
        "cache_ram_mb": ("Cache in RAM", ""),
        "cache_disk_mb": ("Cache on disk", "It holds your prompts."),
        "unload_after_minutes": ("Unload when idle for", ""),
    },
}

VALUE_WORDS = {
    "pass": "Leave as it is",
    "set-match": "Keep its order",
    "hold": "Hold",
    "ask": "Ask first",
    "auto": "Automatic",
    "off": "Off",
    "system": "As the system",
    "light": "Light",
    "dark": "Dark",
}
"""For the values of options that offer a choice. Any other is shown as it is."""

LOWEST_VALUE_WORDS = {
    **dict.fromkeys(("compact_above", "context", "gpu_layers", "threads"), "Automatic"),
    **dict.fromkeys(("temperature", "top_k", "top_p", "min_p", "repeat_penalty"), "Automatic"),
    **dict.fromkeys(("daily_budget_usd", "monthly_budget_usd", "cache_disk_mb"), "None"),
    "unload_after_minutes": "Never",
    "session_line_above": "Always",
}
"""For numbers whose lowest value stands for something else."""

UNITS = {
    **dict.fromkeys(("compact_above", "context", "session_line_above"), "tokens"),
    **dict.fromkeys(("cache_ram_mb", "cache_disk_mb"), "MB"),
    "unload_after_minutes": "minutes",
}
