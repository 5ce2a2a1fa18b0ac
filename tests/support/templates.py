"""Each family's real chat template, and what its model would write."""

import os

from cachepin.engine.prompt.conversation import as_chat
from cachepin.engine.prompt.template import Template
from cachepin.engine.request import read_request
from tests.support.bodies import assistant, body, call, encode, result, tool, user
from tests.support.needs import llama_file

# Each template, and the token with which its model ends a turn of calls.
END_OF_CALLS = {
    "Qwen-Qwen2.5-7B-Instruct": "<|im_end|>",
    "Qwen-Qwen3-0.6B": "<|im_end|>",
    "Qwen3-Coder": "<|im_end|>",
    "Qwen3.5-4B": "<|im_end|>",
    "GLM-4.6": "<|observation|>",
    "GLM-4.7-Flash": "<|observation|>",
    "openai-gpt-oss-120b": "<|call|>",
    "google-gemma-4-31B-it": "<|tool_response>",
    "google-gemma-2-2b-it": "<end_of_turn>",
    "ByteDance-Seed-OSS": "<seed:eos>",
    "muse-glimmer": "<|eot|>",
    "mistralai-Ministral-3-14B-Reasoning-2512": "</s>",
    "Mistral-Small-3.2-24B-Instruct-2506": "</s>",
    "unsloth-mistral-Devstral-Small-2507": "</s>",
    "deepseek-ai-DeepSeek-V3.1": "<｜end▁of▁sentence｜>",
    "deepseek-ai-DeepSeek-V3.2": "<｜end▁of▁sentence｜>",
    "deepseek-ai-DeepSeek-V4": "<｜end▁of▁sentence｜>",
    "MiniMax-M2": "[e~[",
}
# One for each form that is learnt from the template.
LEARNED = (
    "Apertus-8B-Instruct",
    "Cohere2MoE",
    "CohereForAI-c4ai-command-r-plus-tool_use",
    "GigaChat3-10B-A1.8B",
    "IFM-K2-Horizon",
    "Kimi-K2-Thinking",
    "Kimi-K3",
    "LFM2.5-8B-A1B",
    "LFM2.5-VL",
    "MiniMax-M1",
    "NVIDIA-Nemotron-Nano-v2",
    "deepseek-ai-DeepSeek-R1-Distill-Qwen-32B",
    "meetkai-functionary-medium-v3.1",
    "meta-llama-Llama-3.3-70B-Instruct",
    "mistralai-Mistral-Nemo-Instruct-2407",
    "tencent-Hy3",
    "unsloth-Apriel-1.5",
    "upstage-Solar-Open-100B",
)
EDIT_PARAMETERS = {
    "old": {"type": "string"},
    "new": {"type": "string"},
    "count": {"type": "integer"},
    "all": {"type": "boolean"},
    "edits": {"type": "array"},
}
EDIT = tool("Edit", input_schema={"type": "object", "properties": EDIT_PARAMETERS})
THINKING = {"type": "thinking", "thinking": "Let me look: é.", "signature": "s"}


def load_template(name):
    return Template(llama_file(f"templates/{name}.jinja").read_text("utf-8"), eos="</s>")


def make_request(*messages, **fields):
    fields = {"tools": [EDIT], "thinking": {"type": "adaptive"}, "system": "Rules.", **fields}
    return read_request(encode(body(*messages, **fields)))


def render(template, request):
    return template.render(as_chat(request), thinks=True)


def contents(message):
    """Each block's text or thinking, or its tool and arguments."""
    found = []
    for block in message["content"]:
        if block["type"] == "tool_use":
            found.append((block["name"], block["input"]))
        else:
            found.append(block[block["type"]])
    return found


def as_the_model_writes(template, end_of_calls, inputs):
    """Cuts a turn of thinking and calls out of a conversation that the template has rendered."""
    calls = [call("Edit", f"t{number}", **arguments) for number, arguments in enumerate(inputs)]
    results = [result("ok", one["id"]) for one in calls]
    before = render(template, make_request(user("Go.")))
    after = render(template, make_request(user("Go."), assistant(THINKING, *calls), user(*results)))
    prompt = os.path.commonprefix([before, after])  # noqa: RUF071
    turn, _, _ = after.removeprefix(prompt).partition(end_of_calls)
    return turn.encode()
