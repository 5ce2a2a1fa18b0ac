"""Breaks a real worker on purpose. Python runs this file at its start, if PYTHONPATH names this folder.

LOADING_FAULT names a fault for the loading of the model. A request whose text begins with the name
of a fault causes that one, and the fault quotes the request's whole text.
"""

import ctypes
import errno
import os
import signal
import sys


def python_error(text, model):
    try:
        raise KeyError(text)
    except KeyError as cause:
        raise ValueError(text) from cause


def system_error(text, model):
    raise OSError(errno.ENOSPC, text, text)


def failed_assertion(text, model):
    model.context.share(source=0, target=9999, end=1)


def abort_with_message(text, model):
    from cachepin.engine.llama.library import base_library

    base_library().ggml_abort(b"/src/ggml-cuda.cu", 119, b"%s", text.encode())


def gpu_out_of_memory(text, model):
    from cachepin.engine.llama.library import base_library

    error_level = 4
    base_library().ggml_log_internal(error_level, b"CUDA error: out of memory\n%s\n", text.encode())
    abort_with_message("CUDA error", model)


def segmentation_fault(text, model):
    print(text, file=sys.stderr)
    ctypes.string_at(0)


def flood(text, model):
    for _ in range(20_000):
        print(text, file=sys.stderr)
    print(text.replace("\n", " ") * 20_000, file=sys.stderr)
    os.kill(os.getpid(), signal.SIGKILL)


class PanicException(BaseException):
    """Like the one that Rust libraries raise, it is no Exception."""


def panic(text, model):
    raise PanicException(text)


def break_worker():
    import resource

    from cachepin.engine.decoding import generation
    from cachepin.engine.worker import main

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    class FaultyGeneration(generation.Generation):
        def __init__(self, model, request, prompt):
            super().__init__(model, request, prompt)
            self.text = str(request.messages[0].content)
            self.fault = globals().get(self.text.split()[0])
            if self.fault is panic:  # on the thread that reads orders
                panic(self.text, model)

        def write(self, row, room):
            if self.fault:
                self.fault(self.text, self._model)
            return super().write(row, room)

    def faulty_load(settings):
        globals()[os.environ["LOADING_FAULT"]]("libcuda.so.1 is missing", None)

    sys.modules["cachepin.engine.worker.inbox"].Generation = FaultyGeneration
    if "LOADING_FAULT" in os.environ:
        main.load = faulty_load


if "--engine-worker" in sys.orig_argv:
    break_worker()
