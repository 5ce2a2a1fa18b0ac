"""Where our files lie. CACHEPIN_HOME moves them all."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import xxhash


@dataclass(frozen=True)
class Home:
    root: Path

    @classmethod
    def find(cls) -> "Home":
        chosen = os.environ.get("CACHEPIN_HOME")
        if chosen:
            return cls(Path(chosen).expanduser().absolute())
        import platformdirs

        return cls(platformdirs.user_data_path("cachepin", appauthor=False))

    def create(self) -> None:
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)

    @property
    def identity(self) -> str:
        """Tells our service from another user's on the same port."""
        return xxhash.xxh3_64_hexdigest(os.fsencode(self.root.resolve()))

    @property
    def configuration(self) -> Path:
        return self.root / "config.json"

    @property
    def ledger(self) -> Path:
        return self.root / "ledger.sqlite"

    @property
    def damage_marker(self) -> Path:
        """A reader leaves it, to have the next writer check the ledger."""
        return self.root / "ledger.suspect"

    @property
    def prices(self) -> Path:
        return self.root / "prices.json"

    @property
    def audit(self) -> Path:
        return self.root / "audit.json"

    @property
    def known_servers(self) -> Path:
        return self.root / "servers.json"

    @property
    def paused_refreshes(self) -> Path:
        return self.root / "keep-warm.json"

    @property
    def spending(self) -> Path:
        return self.root / "spending.json"

    @property
    def export_key(self) -> Path:
        return self.root / "export-key.json"

    @property
    def recordings(self) -> Path:
        return self.root / "recordings"

    @property
    def models(self) -> Path:
        return self.root / "models"

    @property
    def engine(self) -> Path:
        return self.root / "engine"

    @property
    def engine_cache(self) -> Path:
        return self.root / "engine-cache"

    @property
    def routes(self) -> Path:
        return self.root / "routes"

    @property
    def undo_record(self) -> Path:
        return self.root / "undo.json"

    @property
    def service_address(self) -> Path:
        return self.root / "service.json"

    @property
    def stopped_marker(self) -> Path:
        """Exists after `cachepin stop`, so that neither the tray nor a start that was under way undoes the stop."""
        return self.root / "stopped"

    @property
    def log(self) -> Path:
        return self.root / "service.log"

    def lock(self, name: str) -> Path:
        self.create()
        return self.root / f"{name}.lock"


def claude_folder() -> Path:
    return claude_folder_of(os.environ).absolute()


def claude_folder_of(environment: Mapping[str, str]) -> Path:
    """It may be relative to the directory of the process that has this environment."""
    chosen = environment.get("CLAUDE_CONFIG_DIR")
    return Path(chosen).expanduser() if chosen else Path.home() / ".claude"


def resource(name: str) -> Path:
    package = Path(__file__).parent.parent
    installed = package / "resources"
    if installed.is_dir():
        return installed / name
    checkout = package.parent.parent
    return checkout / "resources" / name
