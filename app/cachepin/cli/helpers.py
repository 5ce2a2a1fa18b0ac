"""The program's own helper processes, which a bundle can only start through its one executable."""

import sys

from cachepin.claude_code import hook


def run_if_helper() -> None:
    role, *arguments = sys.argv[1:] or [""]
    if role == hook.MARK:
        sys.exit(hook.main(*arguments))
    if role == hook.START_FLAG:
        sys.exit(hook.start_for_the_companion(*arguments))
    if role == "--look-up-rates":
        from cachepin.config.price_list import answer_a_look_up

        answer_a_look_up()
        sys.exit()
    if role == "--estimate-gain":
        from pathlib import Path

        from cachepin.actions.gain import print_gain
        from cachepin.config.paths import Home

        print_gain(Home(Path(*arguments)))
        sys.exit()
    if role == hook.KEEPER_FLAG:
        from cachepin.control.keeper import keep_service

        sys.exit(keep_service(arguments))
    if role == "--engine-worker":
        from cachepin.config.paths import Home
        from cachepin.engine import install

        install.prefer_engine_in(install.engine_folder(Home.find()))
        from cachepin.engine.worker import run_worker

        run_worker()
        sys.exit()
    if role == "--check-engine":
        from pathlib import Path

        from cachepin.engine import install

        install.prefer_engine_in(Path(*arguments))
        from cachepin.engine.llama.check import print_gpus

        print_gpus()
        sys.exit()
