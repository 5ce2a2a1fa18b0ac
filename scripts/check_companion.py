"""Type-checks, lints and validates the companion. Run it through scripts/isolated.py.

Its types are the client's own, which an interactive session writes beside a plugin, so all this happens in a copy.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from scripts.isolated import REPOSITORY, tools_folder
from tests.support.client import client_command
from tests.support.processes import wait_until
from tests.support.terminal import interactive

ESLINT_CONFIGURATION = """
import typescript from "typescript-eslint";
export default typescript.config(typescript.configs.strictTypeChecked, {
  languageOptions: { parserOptions: { projectService: true } },
  rules: { "@typescript-eslint/explicit-function-return-type": "error" },
});
"""


def main() -> int:
    libraries = tools_folder() / "companion-checks" / "node_modules"
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(REPOSITORY / "resources" / "companion", Path(folder, "companion"))
        os.chdir(folder)
        with interactive("--plugin-dir", str(copy), url="http://127.0.0.1:9"):
            wait_until((copy / "tsconfig.json").exists)
        failed = subprocess.call([*client_command("2.1.358"), "plugin", "validate", copy], stdout=subprocess.DEVNULL)
        options = {"allowImportingTsExtensions": True, "noUnusedLocals": True}
        configuration = {"extends": "./.claude-plugin/types/tsconfig.json", "compilerOptions": options}
        (copy / "tsconfig.json").write_text(json.dumps(configuration))
        (copy / "eslint.config.mjs").write_text(ESLINT_CONFIGURATION)
        (copy / "node_modules").symlink_to(libraries)
        print("plugin validate:", "failed" if failed else "passed", flush=True)
        failed |= subprocess.call([libraries / ".bin" / "tsc"], cwd=copy)
        failed |= subprocess.call([libraries / ".bin" / "eslint", "hooks", "tests"], cwd=copy)
        os.chdir(REPOSITORY)
    return failed


if __name__ == "__main__":
    sys.exit(main())
