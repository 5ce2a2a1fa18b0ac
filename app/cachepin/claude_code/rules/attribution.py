"""The client's own switch for the stamp, which is the only way that we touch it on its way to Claude."""

from cachepin.analysis.causes import Cause
from cachepin.claude_code.plan import Plan
from cachepin.claude_code.trials import SWITCH
from cachepin.messages.versions import STAMP_VARIES

TITLE = "Switch off the billing stamp"


def is_removed(plan: Plan) -> bool:
    return bool((found := plan.settings.variable(SWITCH)) and found.is_off)


def auto_mode_risk(plan: Plan) -> str | None:
    """The switch then also strips auto mode's classifier requests, which the API has refused."""
    history, permissions = plan.habits, plan.settings.setting("permissions")
    if not (history.auto_mode or (permissions and permissions.value.get("defaultMode") == "auto")):
        return None
    federated = any(map(plan.settings.variable, ("ANTHROPIC_PROFILE", "ANTHROPIC_FEDERATION_RULE_ID")))
    cases = {
        "behind a gateway or proxy": plan.route or plan.routing.port or not plan.routing.is_anthropic,
        "with a profile or federation credential": federated or history.login in ("profile", "federation"),
        "before Claude Code 2.1.229": not history.client_is(oldest="2.1.229"),
    }
    case = next((words for words, holds in cases.items() if holds), None)
    return case and f"You use auto mode, and {case} the API may refuse its safety checks without the stamp."


def remove_stamp(plan: Plan) -> None:
    history, audit = plan.habits, plan.habits.audit
    if is_removed(plan) or not plan.routing.is_anthropic or plan.question == "url":
        return
    if audit and audit.verdict == "the stamp costs" and audit.server == plan.routing.upstream.address:
        reason = "Your audit found that it costs cache reads."
    elif history.client_is(*STAMP_VARIES):
        reason = f"Claude Code {history.client} sends a stamp that varies, ahead of the system prompt."
    elif history.loss(Cause.STAMP):
        reason = "Your history shows rebuilds that it caused."
    else:
        return
    if risk := auto_mode_risk(plan):
        plan.notes.append(f"{SWITCH} is left alone. {risk}")
    else:
        add_switch(plan, reason)


def add_switch(plan: Plan, reason: str) -> None:
    unsure = "Perhaps none. Anthropic's docs say that its API ignores the stamp, and one public test found otherwise."
    plan.add(TITLE, reason, plan.past_loss(Cause.STAMP, unsure), plan.edits_for({SWITCH: "0"}))
