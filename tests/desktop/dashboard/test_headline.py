from types import SimpleNamespace

import pytest

from cachepin.desktop.dashboard.headline import headline
from cachepin.savings.receipts import Receipt
from cachepin.savings.steps import StepName
from cachepin.usage.attention import Attention, Concern


def said(*saved_usd, subscriber=False, attention=None):
    controller = SimpleNamespace(health=(None, ""), demo=False, attention=attention)
    controller.status = SimpleNamespace(importing=None)
    receipts = [Receipt(StepName.COMPACT, 1, 1.0, usd, "") for usd in saved_usd]
    return headline(controller, SimpleNamespace(receipts=receipts, subscriber=subscriber))


@pytest.mark.parametrize(
    ("saved_usd", "words"),
    [((12.5, -2, None), "saved you about $10.50"), ((1, -3), "cost you about $2.00 more than it has saved")],
)
def test_receipts_are_summed_with_their_losses(saved_usd, words):
    sentence, needs_the_user = said(*saved_usd)
    assert words in sentence and not needs_the_user


def test_a_subscribers_saving_is_no_money():
    assert "$4.00 of use at list prices" in said(4, subscriber=True).sentence


def test_what_needs_the_user_comes_before_what_was_saved():
    assert said(4, attention=Attention(Concern.FAULT, "The disk is full.")) == ("The disk is full.", True)
