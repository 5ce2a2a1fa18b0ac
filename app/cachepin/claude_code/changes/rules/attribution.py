"""The client's own switch for the stamp, which is the only way that we touch it on its way to Claude."""

from cachepin.claude_code.changes.proposal import Proposal
from cachepin.claude_code.settings.variables import STAMP_SWITCH
from cachepin.diagnosis.audit import Verdict
from cachepin.diagnosis.causes import Cause
from cachepin.messages.versions import STAMP_VARIES

TITLE = "Switch off the billing stamp"


def auto_mode_risk(proposal: Proposal) -> str | None:
    """The switch then also strips auto mode's classifier requests, which the API has refused."""
    permissions = proposal.settings.setting("permissions")
    is_the_default = permissions is not None and permissions.value.get("defaultMode") == "auto"
    if not (proposal.summary.auto_mode or is_the_default):
        return None
    federation_is_set = any(map(proposal.settings.variable, ("ANTHROPIC_PROFILE", "ANTHROPIC_FEDERATION_RULE_ID")))
    if proposal.route or proposal.routing.is_routed or not proposal.routing.is_anthropic:
        case = "behind a gateway or proxy"
    elif federation_is_set or proposal.summary.login in ("profile", "federation"):
        case = "with a profile or federation credential"
    elif not proposal.summary.client_is(oldest="2.1.229"):
        case = "before Claude Code 2.1.229"
    else:
        return None
    return f"You use auto mode, and {case} the API may refuse its safety checks without the stamp."


def remove_stamp(proposal: Proposal) -> None:
    summary = proposal.summary
    if (
        proposal.settings.is_off(STAMP_SWITCH)
        or not proposal.routing.is_anthropic
        or summary.latest.used_a_server_of_its_own
    ):
        return
    audit = summary.audit
    if audit and audit.verdict is Verdict.STAMP_COSTS and audit.server == proposal.routing.server.address:
        reason = "Your audit found that it costs cache reads."
    elif summary.client_is(*STAMP_VARIES):
        reason = f"Claude Code {summary.latest.client} sends a stamp that varies, ahead of the system prompt."
    elif summary.lost_to(Cause.STAMP):
        reason = "Your history shows rebuilds that it caused."
    else:
        return
    risk = auto_mode_risk(proposal)
    if risk:
        proposal.notes.append(f"{STAMP_SWITCH} is left alone. {risk}")
    else:
        add_switch(proposal, reason)


def add_switch(proposal: Proposal, reason: str) -> None:
    unsure = "Perhaps none. Anthropic's docs say that its API ignores the stamp, and one public test found otherwise."
    edits = proposal.edits_for({STAMP_SWITCH: "0"})
    proposal.add(TITLE, reason, proposal.past_loss(Cause.STAMP, unsure), edits)
