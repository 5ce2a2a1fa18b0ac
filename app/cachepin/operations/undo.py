"""The reverse of the click."""

from contextlib import suppress
from pathlib import Path

from cachepin.claude_code.changes.undo import Undone, undo_everything
from cachepin.claude_code.projects import projects_known_to_the_client
from cachepin.claude_code.settings.retention import delete_engine_cache
from cachepin.config.claude_folders import folders_to_read
from cachepin.config.configuration import Configuration, load_configuration
from cachepin.config.paths import Home
from cachepin.config.stores.routes import forget_paths
from cachepin.control.client import ServiceClient
from cachepin.control.launch import change_options, ensure_service
from cachepin.control.status import StopWhen
from cachepin.errors import CachepinError
from cachepin.ledger.read.history_summary import all_projects
from cachepin.ledger.read.reader import read_ledger
from cachepin.login import login_item
from cachepin.savings.actions import ACTIONS


def undo_fixes(home: Home, project: Path | None = None) -> Undone:
    """The service goes on relaying for sessions that still use it, and ends once they have."""
    projects = [project] if project else []
    with suppress(CachepinError), read_ledger(home, priced=False) as ledger:
        projects += all_projects(ledger)
    with suppress(CachepinError, OSError):  # first, since running sessions keep their companion
        configuration = load_configuration(home)
        agreed_to = [action.name for action in ACTIONS if configuration.consents_to(action)]
        if configuration.lean_prompt:
            agreed_to.append("lean_prompt")
        if agreed_to:
            change_options(home, {name: getattr(Configuration(), name) for name in agreed_to})
        home.known_servers.unlink(missing_ok=True)
        home.paused_refreshes.unlink(missing_ok=True)
    delete_engine_cache(home)
    undone = undo_everything(home, dict.fromkeys([*projects, *projects_known_to_the_client()]))
    if home.engine_cache.exists():
        undone.notes.append(f"{home.engine_cache} holds prompts, and could not be deleted.")
    if login_item().is_on():
        undone.notes.append("cachepin still starts at login. To end that, run `cachepin autostart off`.")
    with suppress(CachepinError):
        service = ServiceClient.find(home)
        if undone.leaves_sessions_routed and (service or _is_a_client_running(home)):
            service = ensure_service(home)
        if service and undone.restored:
            service.stop(StopWhen.DRAINED)
            service.announce()
    try:
        forget_paths(home)
    except OSError:
        undone.notes.append(f"{home.routes} still holds your servers' whole URLs, and could not be changed.")
    return undone


def _is_a_client_running(home: Home) -> bool:
    from cachepin.claude_code.routing.launches import running_clients  # psutil would stay in the tray's memory

    return bool(running_clients(folders_to_read(home)))
