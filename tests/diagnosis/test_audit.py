import pytest

from cachepin.diagnosis.audit import Trial, judge
from cachepin.messages.usage import Usage


def trial(stamp, read, creation):
    return Trial.of(stamp, Usage(3, read, creation, prompt=3 + (read or 0) + creation))


def test_the_audits_verdicts():
    costly, clean = trial(True, 11_272, 12_200), trial(False, 23_475, 0)
    assert (costly.equivalent_tokens, clean.equivalent_tokens) == (16_380, pytest.approx(2351, abs=1))
    assert judge([costly, clean] * 4) == "the stamp costs"
    assert judge([trial(True, 23_400, 70), clean] * 4) == "no difference"
    assert judge([costly, trial(True, 23_475, 0), clean, clean] * 2) == "inconclusive"
    assert judge([trial(True, 0, 9000), trial(False, 0, 9000)] * 4) == "inconclusive"
    assert judge([trial(True, None, 0), clean] * 4) == "inconclusive"
