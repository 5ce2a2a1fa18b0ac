"""Inside a call, most tokens are guessed: its form, and a file that the model has read with line numbers."""

import pytest

from cachepin.engine.decoding.speculation import Drafts, Hints
from cachepin.engine.tokens import as_tokens, common_length
from tests.support.bodies import assistant, call, result, user
from tests.support.scripted_model import model_for, steps
from tests.support.templates import make_request

pytestmark = pytest.mark.engine
FILE = "".join(f'\t"{word}": "{word[::-1]}",\n' for word in ("alpha", "beta", "gamma", "delta", "zeta", "eta", "iota"))
NUMBERED = "".join(f"{number}\t{line}" for number, line in enumerate(FILE.splitlines(keepends=True), start=1))
MESSAGES = (user("Go."), assistant(call("Read", path="a")), user(result(NUMBERED)))


def batches(name, arguments, *, with_hints):
    """How many the call takes if each draft is checked whole."""
    model = model_for(name)
    tokens = model.prompter.prompt(make_request(*MESSAGES, thinking=None)).tokens.tolist()
    text = model.prompter.template.written_call("Edit", arguments).removesuffix("<|im_end|>\n")
    written = model.prompter.tokenizer.tokenize(text).tolist()
    count = 0
    guessed = 0
    drafts = None
    for (generation, wanted), token in zip(steps(model, text, messages=MESSAGES, thinking=None), written, strict=False):
        drafts = drafts or Drafts(generation.hints if with_hints else Hints)
        tokens.append(token)
        if guessed:
            guessed -= 1
        else:
            count += 1
            drafts.guess(as_tokens(tokens))
            guessed = common_length(drafts.tokens, as_tokens(wanted))
    return count


@pytest.mark.parametrize("name", ["Qwen-Qwen2.5-7B-Instruct", "Qwen3-Coder"])
@pytest.mark.parametrize(("arguments", "share"), [({"old": FILE}, 0.6), ({"old": "a", "new": "b"}, 0.9)])
def test_hints_save_batches(name, arguments, share):
    assert batches(name, arguments, with_hints=True) <= share * batches(name, arguments, with_hints=False)
