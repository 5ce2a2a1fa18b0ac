"""The program's own helper processes, which a bundle can only start through its one executable."""

import json
import os
import sys

from cachepin.claude_code import hook


def take_hidden_arguments() -> None:
    sys.argv += json.loads(os.environ.pop(hook.ARGUMENTS, "[]"))


def upgrade_service(*, wait: bool) -> None:
    """It costs one small file's reading while the service is current."""
    from cachepin.config.paths import Home

    home = Home.find()
    address = hook.read_address(str(home.root))
    if address and hook.is_outdated(str(address.get("release", ""))):
        from cachepin.control.launch import replace_outdated_service

        replace_outdated_service(home, wait=wait)


def run_if_helper() -> None:
    role, *arguments = sys.argv[1:] or [""]
    if role == hook.MARK:
        sys.exit(hook.main(*arguments))
    if role == hook.START_FLAG:
        sys.exit(hook.start_for_the_companion(*arguments))
    if role == hook.EXAMINE_FLAG:
        from cachepin.config.paths import Home
        from cachepin.control.launch import examine_port

        print(examine_port(Home.find(), int(*arguments)))
        sys.exit()
    if role == "--look-up-rates":  # the only code of ours that a service and companion of 0.2 ever run
        upgrade_service(wait=False)
        sys.exit(1)
    if role == "--make-plan":
        from pathlib import Path

        from cachepin.config.paths import Home
        from cachepin.operations.plan import print_plan

        print_plan(Home(Path(*arguments)))
        sys.exit()
    if role == hook.KEEPER_FLAG:
        from cachepin.control.keeper import keep_service

        sys.exit(keep_service(arguments))
    if role == "--engine-worker":
        from cachepin.config.paths import Home
        from cachepin.engine.setup import install

        install.prefer_engine_in(install.engine_folder(Home.find()))
        from cachepin.engine.worker.main import run_worker

        run_worker()
        sys.exit()
    if role == "--check-engine":
        from pathlib import Path

        from cachepin.engine.setup import install

        install.prefer_engine_in(Path(*arguments))
        from cachepin.engine.llama.check import check_and_print_gpus

        check_and_print_gpus()
        sys.exit()
