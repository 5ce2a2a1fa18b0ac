"""The client's own switch for the stamp, which is the only way that we touch it on its way to Claude."""

from cachepin.claude_code.changes.proposal import Plan
from cachepin.claude_code.settings.variables import STAMP_SWITCH
from cachepin.diagnosis.audit import Verdict
from cachepin.diagnosis.causes import Cause
from cachepin.messages.versions import STAMP_VARIES

TITLE = "Switch off the billing stamp"


def auto_mode_risk(plan: Plan) -> str | None:
    """The switch then also strips auto mode's classifier requests, which the API has refused."""
    permissions = plan.settings.setting("permissions")
    is_the_default = permissions is not None and permissions.value.get("defaultMode") == "auto"
    if not (plan.habits.auto_mode or is_the_default):
        return None
    federation_is_set = any(map(plan.settings.variable, ("ANTHROPIC_PROFILE", "ANTHROPIC_FEDERATION_RULE_ID")))
    if plan.route or plan.routing.is_routed or not plan.routing.is_anthropic:
        case = "behind a gateway or proxy"
    elif federation_is_set or plan.habits.login in ("profile", "federation"):
        case = "with a profile or federation credential"
    elif not plan.habits.client_is(oldest="2.1.229"):
        case = "before Claude Code 2.1.229"
    else:
        return None
    return f"You use auto mode, and {case} the API may refuse its safety checks without the stamp."


def remove_stamp(plan: Plan) -> None:
    habits = plan.habits
    if plan.settings.is_off(STAMP_SWITCH) or not plan.routing.is_anthropic or habits.latest.used_a_server_of_its_own:
        return
    audit = habits.audit
    if audit and audit.verdict is Verdict.STAMP_COSTS and audit.server == plan.routing.server.address:
        reason = "Your audit found that it costs cache reads."
    elif habits.client_is(*STAMP_VARIES):
        reason = f"Claude Code {habits.latest.client} sends a stamp that varies, ahead of the system prompt."
    elif habits.lost_to(Cause.STAMP):
        reason = "Your history shows rebuilds that it caused."
    else:
        return
    risk = auto_mode_risk(plan)
    if risk:
        plan.notes.append(f"{STAMP_SWITCH} is left alone. {risk}")
    else:
        add_switch(plan, reason)


def add_switch(plan: Plan, reason: str) -> None:
    unsure = "Perhaps none. Anthropic's docs say that its API ignores the stamp, and one public test found otherwise."
    edits = plan.edits_for({STAMP_SWITCH: "0"})
    plan.add(TITLE, reason, plan.past_loss(Cause.STAMP, unsure), edits, plan.usd_lost_to(Cause.STAMP))
