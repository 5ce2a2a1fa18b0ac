"""Sets Claude Code up for the local model, as a fix like any other."""

from dataclasses import replace
from pathlib import Path

from cachepin.claude_code.changes.proposal import FixOptions, Proposal
from cachepin.claude_code.changes.rules.route import obstacle_to_a_route, route_through_us, target_file
from cachepin.claude_code.routing.current import obstacle_to_routing
from cachepin.claude_code.settings import variables
from cachepin.claude_code.settings.login_state import has_a_credential
from cachepin.config.paths import Home
from cachepin.control.launch import change_options, ensure_current_service
from cachepin.engine.protocol import EngineState
from cachepin.engine.setup.found_models import find_models
from cachepin.errors import CachepinError
from cachepin.operations import fix
from cachepin.servers.server import LOCAL_MODEL

LARGEST_OUTPUT = 16_384
AUTO_MODE = "Auto mode needs Anthropic's servers, so pick another permission mode (Shift+Tab)."


def choose_model(home: Home, path: Path) -> None:
    """`path` may also be the name of a model that is on this machine."""
    if not path.is_file():
        named = [model.path for model in find_models(home.models) if model.name == str(path)]
        if not named:
            raise CachepinError(f"There is no file {path}. `cachepin model list` shows the models on this machine.")
        path = Path(named[0])
    change_options(home, {"model": str(path.absolute())})


def load_model(home: Home) -> EngineState:
    return ensure_current_service(home).engine("load").engine


def use_local_model(home: Home, project: Path | None) -> Proposal:
    proposal = fix.blank_proposal(home, project, FixOptions())
    obstacle = obstacle_to_routing(proposal.settings, proposal.routing) or obstacle_to_a_route(proposal)
    if obstacle:
        raise CachepinError(obstacle)
    model = load_model(home)
    proposal.routing = replace(proposal.routing, server=LOCAL_MODEL, evidence="You chose the local model.")
    route_through_us(proposal, home, fix.running_configuration(home).port, chosen=True)
    # A large output limit is taken off the window, and would make the client compact almost at once.
    output = min(model.window // 8, LARGEST_OUTPUT)
    values = dict.fromkeys(variables.MAIN_MODELS, model.name)
    values[variables.WINDOW] = str(model.window)
    values[variables.OUTPUT_LIMIT] = str(output)
    proposal.add(
        f"Set the model to {model.name}, with a window of {model.window:,} tokens and replies of up to {output:,}",
        "Claude Code would otherwise assume a window that the model does not have.",
        "It compacts in time, and no earlier.",
        proposal.edits_for(values, target_file(proposal)),
    )
    if not has_a_credential(proposal.settings):
        proposal.add(
            "Set a placeholder as the key",
            "You have no login or key, and Claude Code does not start without one. The local model checks none.",
            "You need no account.",
            proposal.edits_for({variables.TOKEN: variables.PLACEHOLDER_TOKEN}, target_file(proposal)),
        )
    proposal.warning = AUTO_MODE
    proposal.notes += model.warnings
    return fix.carry_out(home, proposal)
