import json

import pytest

from cachepin.config.paths import claude_folder
from cachepin.desktop.dashboard.first_prompt_panel import FirstPromptPanel
from cachepin.operations.catch_up import catch_up
from tests.support.transcripts import reply, row

pytestmark = pytest.mark.slow


def test_each_project_shows_its_own_parts(home, desktop, until, qtbot):
    folder = claude_folder() / "projects" / "any"
    folder.mkdir(parents=True)
    for name, size in (("shop", 30_000), ("blog", 9000)):
        memory = {"type": "instructions", "files": [{"path": f"/{name}/<b>.md", "content": "x" * size}]}
        rows = [row("attachment", attachment=memory), reply(1, 0, size)]
        place = {"sessionId": name, "cwd": f"/{name}"}
        (folder / f"{name}.jsonl").write_text("".join(f"{json.dumps(one | place)}\n" for one in rows))
    catch_up(home)
    panel = FirstPromptPanel(desktop().controller)
    qtbot.addWidget(panel)
    panel.show()
    until(panel.parts.topLevelItemCount)
    assert [panel.parts.topLevelItem(1).text(column) for column in range(3)] == ["/shop/<b>.md", "~7,500", "$0.03"]
    assert panel.advice.text().startswith("/shop/<b>.md is long.")
    qtbot.keyClicks(panel.project, "/b")
    assert panel.parts.topLevelItem(1).text(0) == "/blog/<b>.md"
    assert not panel.advice.isVisible()
