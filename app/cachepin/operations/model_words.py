"""The local model's state, as people read it."""

from cachepin.engine.protocol import EngineState, Phase

_MB = 2**20
_GB = 2**30


def describe_model(state: EngineState) -> list[str]:
    if state.phase == Phase.READY:
        return _describe_loaded_model(state)
    if state.problem:
        return [state.problem]
    if state.phase == Phase.LOADING:
        return [f"Loading {state.name}…"]
    return ["No model is loaded."]


def _describe_loaded_model(state: EngineState) -> list[str]:
    memory = _size(state.memory_bytes)
    if state.gpu_bytes:
        memory += f", and {_size(state.gpu_bytes)} on the GPU"
    lines = [
        f"{state.name} on {state.backend}, window {state.window:,} tokens",
        *state.choices,
        f"Memory: {memory}",
        f"Saved prefixes: {_size(state.cache_ram_bytes)} in RAM, {_size(state.cache_disk_bytes)} on disk",
    ]

    speeds = []
    if state.prefill_speed:
        speeds.append(f"prefill {state.prefill_speed:,.0f}")
    if state.decode_speed:
        speeds.append(f"reply {state.decode_speed:,.0f}")
    if speeds:
        lines.append(f"Tokens per second: {', '.join(speeds)}")

    if state.prefill:
        done, total = state.prefill
        lines.append(f"Reading a prompt: {done:,} of {total:,} tokens")
    if state.problem:
        lines.append(state.problem)
    return lines


def _size(byte_count: int) -> str:
    if byte_count >= _GB:
        return f"{byte_count / _GB:.1f} GB"
    return f"{byte_count / _MB:.0f} MB"
