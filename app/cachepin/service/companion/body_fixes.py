"""Fixes a body for the companion. The client then sends it to its own server, with its own key."""

from collections.abc import Mapping
from pathlib import Path

from cachepin.claude_code.settings.combined import Settings
from cachepin.claude_code.settings.variables import BASE_URL
from cachepin.config.paths import Home
from cachepin.config.stores.known_servers import load_known_servers
from cachepin.fixes.rewriter import Rewrite, Rewriter, Switches
from cachepin.messages.body import model_in
from cachepin.servers.evidence import server_of_an_alias
from cachepin.servers.server import UNSEEN, Server
from cachepin.service.companion.protocol import Send, Verdict


class BodyFixes:
    def __init__(self, home: Home, own_port: int, replies: Mapping[str, Mapping[str, str]]) -> None:
        self._home = home
        self._own_port = own_port
        self._replies = replies
        self._rewriter = Rewriter()

    def server_at(self, origin: str, model: str) -> Server:
        assumed = Server.at(origin)
        replies = self._replies.get(assumed.address, {})
        known = load_known_servers(self._home).get(assumed.address)
        if known is None or assumed.is_anthropic:
            return server_of_an_alias(assumed, model, replies)
        return Server(assumed.url, known.answers, known.stated, replies)

    def server_of(self, send: Send | None) -> Server:
        """Behind our proxy, it is the proxy that knows the server."""
        if send is None or send.routed or send.cloud or Server.at(send.origin).listens_here_on(self._own_port):
            return UNSEEN
        return self.server_at(send.origin, send.model)

    def verdict(self, origin: str, model: str, project: str) -> Verdict:
        server = self.server_at(origin, model)
        if not self._is_ours_to_fix(server, project):
            return Verdict.LEAVE
        if server.may_rewrite(model):
            return Verdict.FIX
        is_settled = server.is_anthropic or server.stated or model in server.replies
        return Verdict.LEAVE if is_settled else Verdict.UNDECIDED

    def fix(self, body: bytes, facts: Mapping[str, str], switches: Switches) -> Rewrite:
        server = self.server_at(facts["origin"], model_in(body))
        if not self._is_ours_to_fix(server, facts["project"]):
            return Rewrite(body, "")
        headers = {"x-claude-code-session-id": facts["session"], "x-claude-code-agent-id": facts["agent"]}
        return self._rewriter.rewrite(body, headers, server, Switches(switches.on), counting=False)

    def _is_ours_to_fix(self, server: Server, project: str) -> bool:
        """Our proxy fixes what it relays. A URL in a settings file is the click's to route, or to leave."""
        if server.listens_here_on(self._own_port):
            return False
        named = Settings.read(Path(project), {}).variable(BASE_URL)
        return named is None or Server(named.value).address.lower() != server.address.lower()
