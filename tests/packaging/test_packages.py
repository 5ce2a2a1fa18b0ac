"""Each kind of package does the main job, away from the checkout."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from cachepin.config.paths import claude_folder
from cachepin.control.client import ServiceClient
from cachepin.simulator.server import Simulator
from scripts.isolated import REPOSITORY
from tests.support.client import claude, write_settings
from tests.support.display import x_display
from tests.support.engine_index import EngineIndex, engine_wheel
from tests.support.needs import linux_only, model_file
from tests.support.processes import running, wait_until
from tests.support.transcripts import reply, write

pytestmark = [pytest.mark.timeout(900), pytest.mark.tool, pytest.mark.client, pytest.mark.display, pytest.mark.engine]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def installed(folder, kind):
    """In a new environment. Tests have no network, so it borrows the libraries, though not the checkout."""
    source = folder / "source"
    for name in ("app", "resources"):
        shutil.copytree(REPOSITORY / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(REPOSITORY / name, source)
    if kind == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, source)
        package = next(folder.glob("*.whl"))
    else:
        for step in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-m", "t"],
        ):
            run("git", *step, cwd=source)
        package = f"git+{source.as_uri()}"
    venv.create(folder / "env")
    (next(folder.glob("env/lib/*/site-packages")) / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    run(
        folder / "env/bin/python",
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--ignore-installed",
        package,
    )
    shutil.rmtree(source)
    (icons,) = folder.glob("env/lib/*/site-packages/cachepin/resources")
    assert (icons / "cachepin.svg").exists()
    return folder / "env/bin/cachepin"


def bundled(folder):
    run(sys.executable, REPOSITORY / "packaging/build.py", folder)
    bundle = (folder / "cachepin").rename(folder / "moved here")
    run("sh", bundle / "install.sh")
    assert command_in(".local/share/applications/cachepin.desktop") == [str(bundle / "cachepin")]
    assert (Path.home() / ".local/share/icons/hicolor/scalable/apps/cachepin.svg").exists()
    return Path.home() / ".local/bin/cachepin"


def command_in(entry):
    return shlex.split(
        next(line for line in (Path.home() / entry).read_text().splitlines() if line.startswith("Exec="))[5:]
    )


@pytest.mark.parametrize("kind", ["wheel", "git", "bundle"])
@linux_only
def test_the_main_job_the_hook_start_at_login_and_the_companion(home, host, tmp_path, kind):
    folder = tmp_path / "package"
    program = bundled(folder) if kind == "bundle" else installed(folder, kind)
    write(reply())
    write_settings({"env": {"ANTHROPIC_BASE_URL": host(simulator := Simulator())}})
    run(program, "fix", "--upstream-kind", "compatible")
    run(program, "stop")
    settings = (claude_folder() / "settings.json").read_text()
    assert str(folder) in settings and str(REPOSITORY) not in settings
    claude("2.1.170", "Hello.")
    assert "cch=fffff" in simulator.calls[-1].body["system"][0]["text"]
    totals = json.loads(run(program, "report", "--json"))["totals"]
    assert totals["requests"] == len(simulator.calls) + 1 and totals["cost_usd"] > 0
    run(program, "stop", "--force")
    run(program, "autostart", "on")
    with x_display(tray=False) as display, (tmp_path / "errors").open("w+") as errors:
        with running(command_in(".config/autostart/cachepin.desktop"), env=display.environment, stderr=errors):
            wait_until(lambda: display.windows() and ServiceClient.find(home), 60)
        errors.seek(0)
        assert not re.search("Traceback|svg", errors.read())
    run(program, "undo")
    check_the_companion(program, host)
    if kind == "bundle":
        check_the_engine(program)


def check_the_engine(program):
    """The bundle has none of its own."""
    assert "needs the engine" in run(program, "model")
    with EngineIndex({"cpu": engine_wheel()}) as index:
        run(program, "model", "install", env=os.environ | {"CACHEPIN_ENGINE_INDEX": index.url})
    assert json.loads(run(program, "model", "load", model_file("tiny-llama"), "--json"))["phase"] == "ready"


def check_the_companion(program, host):
    """It has to start the service by itself."""
    write_settings({})
    run(program, "fix")
    run(program, "stop", "--force")
    url = host(alias := Simulator())

    def roles_sent():
        claude("2.1.358", "Hello.", url=url, ANTHROPIC_MODEL="qwen3")
        return {message["role"] for message in alias.calls[-1].body["messages"]}

    assert "system" not in roles_sent()
    run(program, "undo")
    assert "system" in roles_sent() and not (claude_folder() / "skills").exists()
