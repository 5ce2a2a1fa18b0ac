"""The program's own helper processes, which a bundle can only start through its one executable."""

import sys


def run_if_helper() -> None:
    role, *arguments = sys.argv[1:] or [""]
    if role == "--cachepin-hook":
        from cachepin.claude_code import hook

        sys.exit(hook.main(*arguments))
    if role == "--read-transcripts":
        from cachepin.ledger.batches import run_helper
        from cachepin.service.allocator import keep_body_buffers

        keep_body_buffers()
        run_helper()
    if role == "--engine-worker":
        from cachepin.engine.worker import run_worker

        run_worker()
        sys.exit()
