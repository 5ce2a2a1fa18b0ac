import os

from cachepin.engine.prompt.conversation import as_chat
from cachepin.engine.prompt.opening import arrange_the_opening
from tests.support.bodies import assistant, system, text, user
from tests.support.templates import make_request


def opening(project, words, *later):
    rules = f"Rules. Keep notes at `/home/a/.claude/projects/{project}/memory/`. More rules."
    notes = f"# Environment\n - Primary working directory: {project}\n\nSkills: many.\n\nToday's date is Monday."
    first = user(text(f"<system-reminder>\nRules of {project}\n</system-reminder>"), text(words))
    return as_text(make_request(first, system(notes), *later, system=rules))


def as_text(request):
    return "\n".join(message["content"] for message in as_chat(arrange_the_opening(request).request).messages)


def test_what_sessions_share_comes_first_and_nothing_is_lost():
    first = opening("shop", "Hello.")
    in_another_project = os.path.commonprefix([first, opening("blog", "Hello.")])  # noqa: RUF071
    assert "More rules." in in_another_project and "Skills: many." in in_another_project
    assert opening("shop", "Other words.").startswith(first.removesuffix("Hello."))
    for part in ("projects/shop/memory/", "directory: shop", "Rules of shop", "Monday"):
        assert first.count(part) == 1
    assert opening("shop", "Hello.", assistant("Hi."), user("More.")).startswith(first)


def test_another_programs_prompt_stays_as_it_is():
    rules = "# Environment\nA forest.\n\nToday's date is Monday."
    assert as_text(make_request(user("Hello."), system=rules)) == f"{rules}\nHello."
