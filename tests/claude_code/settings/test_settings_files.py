"""Settings are the user's."""

import json
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cachepin.claude_code.changes.apply import apply_edits
from cachepin.claude_code.changes.edits import Edit
from cachepin.claude_code.changes.undo import undo_everything
from cachepin.claude_code.hook_entry import hook_command
from cachepin.claude_code.settings import saving, undo_record
from cachepin.claude_code.settings.file import HOOK_EVENTS, parse_settings, read_bytes
from cachepin.claude_code.settings.saving import backup_path
from cachepin.config.paths import Home, claude_folder
from tests.support.client import write_settings
from tests.support.needs import posix_only
from tests.support.processes import cachepin, failure

THEIR_HOOK = {"matcher": "startup", "hooks": [{"type": "command", "command": "echo é"}]}
words = st.text(max_size=5)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | words,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=2),
    max_leaves=4,
)
documents = st.fixed_dictionaries(
    {},
    optional={
        "first": values,
        "env": st.dictionaries(st.sampled_from(["ANTHROPIC_BASE_URL", "KEY", "é"]), words),
        "hooks": st.dictionaries(st.sampled_from([*HOOK_EVENTS, "Stop"]), st.lists(st.just(THEIR_HOOK), max_size=2)),
        "promptCacheTtl": st.just("5m"),
        "last": values,
    },
)


@st.composite
def saved_files(draw):
    text = json.dumps(
        draw(documents), indent=draw(st.sampled_from([None, 0, 2, 4, "\t"])), ensure_ascii=draw(st.booleans())
    )
    text = draw(st.sampled_from(["", "\ufeff"])) + text + draw(st.sampled_from(["", "\n", " \n\n"]))
    return text.replace("\n", draw(st.sampled_from(["\n", "\r\n"]))).encode()


files = saved_files() | st.sampled_from([None, b"", b"\n", b"\xef\xbb\xbf", b"{ }"])


def our_edits(home, path):
    hooks = [Edit(path, ("hooks", event), hook_command(home, 1, path, None)) for event in HOOK_EVENTS]
    return [
        *hooks,
        Edit(path, ("env", "ANTHROPIC_BASE_URL"), "http://ours", "http://theirs"),
        Edit(path, ("promptCacheTtl",), "1h"),
    ]


def fresh(folder, content):
    path = Path(folder, "José's files", "settings.json")
    if content is not None:
        path.parent.mkdir()
        path.write_bytes(content)
    return Home(Path(folder, "home")), path


@given(files)
@pytest.mark.slow
def test_fixing_twice_equals_once_and_undo_gives_the_same_bytes(content):
    with tempfile.TemporaryDirectory() as folder:
        home, path = fresh(folder, content)
        apply_edits(home, our_edits(home, path))
        once = path.read_bytes()
        now, before = parse_settings(path, once), parse_settings(path, content)
        assert now["env"] == before.get("env", {}) | {"ANTHROPIC_BASE_URL": "http://ours"}
        assert (now.get("first"), now.get("last")) == (before.get("first"), before.get("last"))
        assert b"\r\n" not in (content or b"").strip() or b"\n" not in once.replace(b"\r\n", b"")
        apply_edits(home, our_edits(home, path))
        assert path.read_bytes() == once
        undo_everything(home, wait=0)
        assert read_bytes(path) == content and not home.undo_record.exists()


class Killed(BaseException):
    pass


@settings(max_examples=120)
@given(files, st.integers(0, 7), st.booleans())
@pytest.mark.slow
def test_a_kill_at_any_write_leaves_a_valid_file_that_undo_restores(content, fatal, after):
    writes = iter(range(100))

    def mortal(write):
        def attempt(*arguments, **options):
            if (dies := next(writes) == fatal) and not after:
                raise Killed
            done = write(*arguments, **options)
            if dies:
                raise Killed
            return done

        return attempt

    with tempfile.TemporaryDirectory() as folder:
        home, path = fresh(folder, content)
        with pytest.MonkeyPatch.context() as patch, suppress(Killed):
            patch.setattr(saving, "write_atomically", mortal(saving.write_atomically))
            patch.setattr(undo_record, "save_json", mortal(undo_record.save_json))
            apply_edits(home, our_edits(home, path))
            undo_everything(home, wait=0)
        parse_settings(path, read_bytes(path))
        undo_everything(home, wait=0)
        assert read_bytes(path) == content


def test_an_edit_at_the_same_moment_and_later_ones_survive(home, monkeypatch):
    path, write = write_settings({"env": {"KEY": "secret"}}), saving.write_atomically

    def racing(target, content, **options):
        if target == path and b"theme" not in path.read_bytes():
            write_settings({"env": {"KEY": "secret"}, "theme": "dark"})
        return write(target, content, **options)

    monkeypatch.setattr(saving, "write_atomically", racing)
    apply_edits(home, our_edits(home, path))
    assert b"secret" not in home.undo_record.read_bytes()
    now = json.loads(path.read_text())
    now["hooks"]["SessionStart"].append(THEIR_HOOK)
    write_settings(now | {"promptCacheTtl": "5m"})
    undo_everything(home, wait=0)
    expected = {
        "env": {"KEY": "secret"},
        "theme": "dark",
        "hooks": {"SessionStart": [THEIR_HOOK]},
        "promptCacheTtl": "5m",
    }
    assert json.loads(path.read_text()) == expected


@posix_only
def test_links_and_permissions_stay_and_the_backup_has_them_too(home, tmp_path):
    real = write_settings({"model": "opus"}, tmp_path / "dotfiles" / "claude.json")
    real.chmod(0o640)
    (path := claude_folder() / "settings.json").symlink_to(real)
    before = real.read_bytes()
    apply_edits(home, our_edits(home, path))
    assert path.is_symlink() and b"ours" in real.read_bytes() and backup_path(path).read_bytes() == before
    assert {stat.S_IMODE(one.stat().st_mode) for one in (real, backup_path(path))} == {0o640}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{\n"a": 1,\n}', "line 2 has a trailing comma"),
        ("{\n// note\n}", "line 2 has a comment"),
        ('{"env": []}', '"env"'),
    ],
)
def test_a_broken_file_is_left_alone_and_named(content, cause):
    (path := claude_folder() / "settings.json").write_text(content)
    assert cause in (line := failure("fix")) and "silently ignores" in line
    assert path.read_text() == content and cause in cachepin("status").stdout
