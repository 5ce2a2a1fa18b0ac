"""A sampler that wants a given text, behind the real generation, grammar and parser, with a real vocabulary."""

import copy
import re
from functools import cache
from types import SimpleNamespace

import numpy as np

from cachepin.engine.decoding.generation import Generation
from cachepin.engine.decoding.grammar import Grammars
from cachepin.engine.llama import library
from cachepin.engine.llama.model import open_model
from cachepin.engine.llama.vocabulary import LlamaVocabulary
from cachepin.engine.prompt.builder import Prompter
from tests.support.bodies import user
from tests.support.needs import llama_file
from tests.support.templates import load_template, make_request

TAG = re.compile(r'<\|"\|>|</?[^<>\s=]+>|\[[A-Z_]+\]|｜DSML｜')


@cache
def plain_vocabulary():
    """It has a token for every byte."""
    library.start()
    return LlamaVocabulary(open_model(llama_file("ggml-vocab-gpt-2.gguf"), vocabulary_only=True))


@cache
def plain_grammars():
    vocabulary = plain_vocabulary()
    return Grammars(vocabulary.pieces, vocabulary.controls.values(), vocabulary.reply_ends)


@cache
def model_for(name, tags_are_tokens=False):
    """Real vocabularies have a token for some of their family's tags."""
    template = load_template(name)
    vocabulary = copy.copy(plain_vocabulary())
    grammars = plain_grammars()
    if tags_are_tokens:
        found = TAG.findall(template.written_call("Edit", {"command": "ls"}))
        tags = sorted(set(found) - {"</parameter>", "</function>"} - {*vocabulary.controls})
        vocabulary.controls = vocabulary.controls | {tag: len(vocabulary.pieces) + n for n, tag in enumerate(tags)}
        vocabulary.pieces = vocabulary.pieces + [tag.encode() for tag in tags]
        grammars = Grammars(vocabulary.pieces, vocabulary.controls.values(), vocabulary.reply_ends)
    prompter = Prompter(template, vocabulary)
    return SimpleNamespace(
        name=name, prompter=prompter, vocabulary=vocabulary, grammars=grammars, sampling={}, metadata={}
    )


def steps(model, text, *, likely="", seed=0, messages=(), **fields):
    """Yields the generation after each token, with the tokens that the model still wants.

    Where it is overruled, it takes a `likely` or a random token, and then wants the rest.
    """
    tokenizer = model.prompter.tokenizer
    wanted = [*tokenizer.tokenize(text), model.vocabulary.reply_ends[-1]]
    chance = np.random.default_rng(seed)
    likely = tokenizer.tokenize(likely)
    noise = chance.random(len(model.vocabulary.pieces), np.float32)
    logits = noise.copy()
    model.context = SimpleNamespace(window=10**6, logits=lambda row: logits)
    request = make_request(*messages or [user("Go.")], **{"temperature": 0, "max_tokens": 250, **fields})
    generation = Generation(model, request, model.prompter.prompt(request))
    generation.admitted(0, 0)
    while not generation.done:
        logits[:] = np.roll(noise, chance.integers(len(noise)))
        logits[likely] += chance.random(len(likely), np.float32) * 2
        logits[wanted.pop(0) if len(wanted) > 1 else wanted[0]] = 9
        generation.write(0, 10**6)
        yield generation, wanted


def streamed_events(model, text, **fields):
    return [event for generation, _ in steps(model, text, **fields) for event in generation.reply.events.take()]


def collected_events(model, text, **fields):
    *_, (generation, _) = steps(model, text, **fields)
    return generation.reply.events.take()


def calls(message):
    return [block["input"] for block in message["content"] if block["type"] == "tool_use"]
