"""A mock of the index of prebuilt engines, which serves the tests' own build."""

import hashlib
import io
import zipfile
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from packaging.tags import platform_tags

from cachepin.engine.setup.install import VERSION
from tests.support.needs import need
from tests.support.raw_server import RawServer


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as wheel:
        for name, data in files.items():
            wheel.writestr(name, data)
    return content.getvalue()


@cache
def engine_wheel():
    need(find_spec("llama_cpp"), "the engine", marker="engine")
    package = Path(find_spec("llama_cpp").origin).parent
    files = [path for path in package.rglob("*") if path.is_file() and path.suffix != ".pyc"]
    return zipped({path.relative_to(package.parent).as_posix(): path.read_bytes() for path in files})


class EngineIndex(RawServer):
    def __init__(self, wheels):
        super().__init__(self.route)
        self.wheels = wheels
        self.damages = False

    def route(self, request):
        _, build, name = request.line.split()[1].split("/", 2)
        if build not in self.wheels:
            return request.reply(status=404)
        if name.endswith(".whl"):
            is_right = name.endswith(f"{VERSION}-py3-none-{next(platform_tags())}.whl") and not self.damages
            return request.reply(self.wheels[build] if is_right else zipped({}))
        digest = hashlib.sha256(self.wheels[build]).hexdigest()
        names = [
            f"llama_cpp_python-{version}-py3-none-{platform}.whl"
            for version in ("0.3.16", VERSION)
            for platform in ("linux_riscv64", next(platform_tags()))
        ]
        return request.reply("".join(f'<a href="../{one}#sha256={digest}">{one}</a>' for one in names).encode())
