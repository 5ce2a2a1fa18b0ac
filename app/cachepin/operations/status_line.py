"""Installs the status line, as a change like any other of the click's."""

from cachepin.claude_code.changes import status_line
from cachepin.claude_code.changes.edits import Edit
from cachepin.claude_code.changes.proposal import FixOptions, Proposal
from cachepin.claude_code.settings.file import Level
from cachepin.config.claude_folders import other_folders_to_fix
from cachepin.config.paths import Home
from cachepin.operations.fix import blank_proposal, carry_out


def install_status_line(home: Home) -> Proposal:
    proposal = _propose(home, blank_proposal(home, None, FixOptions()))
    for folder in other_folders_to_fix(home):
        proposal.include(_propose(home, blank_proposal(home, None, FixOptions(), folder)))
    return carry_out(home, proposal)


def _propose(home: Home, proposal: Proposal) -> Proposal:
    file = proposal.settings.at(Level.USER)
    found = proposal.settings.setting("statusLine")
    if found and found.file is not file:
        proposal.leave_out(f"{found.where} sets a status line, which beats yours.")
        return proposal
    theirs = found.value.get("command") if found and isinstance(found.value, dict) else None
    if found and not isinstance(theirs, str):
        proposal.leave_out(f"The status line in {file.path} is no command, so it is left alone.")
    elif status_line.runs_in_powershell() and status_line.without_ours(theirs):
        proposal.leave_out(
            "Without Git's shell, cachepin cannot share the status line with yours, so it is left alone."
        )
    elif file.is_read_only:
        proposal.leave_out(f"{file.path} is read-only, so it is left alone.")
    elif theirs == status_line.with_ours(status_line.without_ours(theirs), status_line.our_command(home)):
        proposal.leave_out(f"The status line is already in {file.path}.")
    else:
        reason = "Your own status line stays, above it." if status_line.without_ours(theirs) else "You asked for it."
        gain = "You see the hit ratio, the cache's time left and the rebuilds as you work."
        edit = Edit(file.path, status_line.KEY, status_line.our_command(home))
        proposal.add("Show the cache in Claude Code's status line", reason, gain, (edit,))
    return proposal
