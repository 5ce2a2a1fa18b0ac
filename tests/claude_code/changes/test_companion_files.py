"""Which of the companion's files are installed, and which are taken away."""

import pytest

from cachepin.claude_code.changes import companion
from cachepin.config.paths import claude_folder, resource


@pytest.fixture
def folder(home):
    folder = companion.companion_folder(claude_folder())
    companion.install(home, folder)
    return folder


def contents(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_folders_under_hooks_are_installed_and_the_unit_tests_are_not(folder):
    source = resource("companion")
    assert (folder / "hooks/actions/refresh.ts").is_file()
    assert contents(folder / "hooks") == contents(source / "hooks")
    assert list(source.rglob("*.test.ts")) and not list(folder.rglob("*.test.ts"))
    assert {path.name for path in folder.iterdir()} == {".claude-plugin", "cachepin.json", "hooks"}


@pytest.mark.parametrize("name", ["old.ts", "actions/old.ts", "gone/deeper/old.ts"])
def test_a_file_that_a_release_has_dropped_is_deleted(home, folder, name):
    before = contents(folder)
    dropped = folder / "hooks" / name
    dropped.parent.mkdir(parents=True, exist_ok=True)
    dropped.touch()
    assert not companion.is_current(home, folder)
    companion.renew(home, folder)
    assert contents(folder) == before and companion.is_current(home, folder)


@pytest.mark.parametrize("name", ["tsconfig.json", "hooks/.register.ts.1.cachepin-draft"])
def test_what_the_client_or_another_installer_writes_stays(home, folder, name):
    (folder / name).touch()
    companion.renew(home, folder)
    assert (folder / name).exists() and companion.is_current(home, folder)


def test_the_entry_is_written_after_all_that_it_imports(home, monkeypatch):
    written = []
    monkeypatch.setattr(companion, "write_atomically", lambda path, content: written.append(path.name))
    companion.install(home, companion.companion_folder(claude_folder()))
    assert written[-2:] == ["register.ts", "plugin.json"]
