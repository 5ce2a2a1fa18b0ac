"""The local model's state, as people read it."""

from cachepin.engine.protocol import EngineState


def _size(count: int) -> str:
    return f"{count / 2**30:.1f} GB" if count >= 2**30 else f"{count / 2**20:.0f} MB"


def describe_model(state: EngineState) -> list[str]:
    if state.phase != "ready":
        return [state.problem or {"loading": f"Loading {state.name}…"}.get(state.phase, "No model is loaded.")]
    on_gpu = f", and {_size(state.gpu_bytes)} on the GPU" if state.gpu_bytes else ""
    lines = [
        f"{state.name} on {state.backend}, window {state.window:,} tokens",
        f"Memory: {_size(state.memory_bytes)}{on_gpu}",
        f"Saved prefixes: {_size(state.cache_ram_bytes)} in RAM, {_size(state.cache_disk_bytes)} on disk",
    ]
    speeds = {"prefill": state.prefill_speed, "reply": state.decode_speed}
    if known := [f"{name} {speed:,.0f}" for name, speed in speeds.items() if speed]:
        lines.append(f"Tokens per second: {', '.join(known)}")
    if state.prefill:
        lines.append(f"Reading a prompt: {state.prefill[0]:,} of {state.prefill[1]:,} tokens")
    return lines
