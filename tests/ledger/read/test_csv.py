import io

import pytest

from cachepin.ledger.read.csv_tables import write_csv


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("big\N{NO-BREAK SPACE}shop", None),
        ("\u0646\u0627\u0645\u0647\N{ZERO WIDTH NON-JOINER}\u0647\u0627", None),
        ("\N{WOMAN}\N{ZERO WIDTH JOINER}\N{ROCKET}\N{IDEOGRAPHIC SPACE}a", None),
        ("\N{NO-BREAK SPACE}=1", "'\N{NO-BREAK SPACE}=1"),
        ("a\x1b[2J\x9b\N{RIGHT-TO-LEFT OVERRIDE}\ud800", "a\ufffd[2J\ufffd\ufffd\ufffd"),
    ],
)
def test_csv_keeps_every_character_but_the_controls(name, cell):
    file = io.StringIO()
    write_csv(file, ["project"], [[name]])
    assert file.getvalue() == f"project\n{cell or name}\n"
