"""The server that Claude Code's settings name for a call, where that decides its price. A transcript does not say."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from msgspec.structs import replace

from cachepin.claude_code.settings.combined import Settings
from cachepin.claude_code.settings.variables import BASE_URL
from cachepin.config.stores.routes import parse_route_url
from cachepin.messages.exchange import Exchange
from cachepin.messages.models import Maker, claude_model, is_regional, maker_of
from cachepin.servers.addresses import is_anthropic_url, is_local
from cachepin.transcripts.transcript import Reading

_VERTEX_MARK = "_vrtx_"
_BEDROCK_MARK = "_bdrk_"
_VERTEX_REGION_OF = "VERTEX_REGION_"
_AWS_AREAS_WITH_A_PROFILE = ("us-", "eu-", "ap-")
"""In any other, the client asks for the global profile."""
_REGION = re.compile(r"[a-z\d-]{1,40}")


def name_servers(reading: Reading, transcript: Path) -> None:
    """Gives its calls their `named_server`: for Claude a cloud's regional endpoint, for another model its provider."""

    @cache
    def settings_of(session: str) -> Settings:
        facts = reading.sessions.get(session)
        return _read_settings(transcript, facts.project if facts else None)

    for index, call in enumerate(reading.calls):
        if _cloud_of(call) or maker_of(call.model) is not Maker.ANTHROPIC:
            reading.calls[index] = replace(call, named_server=_named_server(call, settings_of(call.session)))


def _read_settings(transcript: Path, project: str | None) -> Settings:
    """Without the shell's variables: ours need not be those that the session had."""
    folder = next((inner.parent for inner in transcript.parents if inner.name == "projects"), None)
    try:
        return Settings.read(Path(project) if project else None, {}, folder=folder)
    except (OSError, ValueError, RuntimeError):  # a transcript may name any path
        return Settings.read(None, {}, folder=folder)


def _cloud_of(call: Exchange) -> str | None:
    """The settings may be younger than the call, so a cloud counts only where the call's ids show it."""
    ids = f"{call.message_id} {call.request_id}"
    return next((mark for mark in (_VERTEX_MARK, _BEDROCK_MARK) if mark in ids), None)


def _named_server(call: Exchange, settings: Settings) -> str:
    cloud = _cloud_of(call)
    if cloud is None:
        return _provider(_url_without_us(settings))
    variables = settings.environment()
    if cloud == _VERTEX_MARK:
        return _vertex_endpoint(call.model, variables)
    names = [value for name, value in variables.items() if name.endswith("_MODEL")]
    chosen = settings.setting("model")
    if chosen:
        names.append(chosen.value)
    return _bedrock_endpoint(call.model, names, variables)


def _vertex_endpoint(model: str, variables: Mapping[str, str]) -> str:
    region = variables.get("CLOUD_ML_REGION")
    for name, value in variables.items():
        if value and name.startswith(_VERTEX_REGION_OF) and claude_model(name) == claude_model(model):
            region = value
    if not region or not _REGION.fullmatch(region):
        return ""
    host = f"{region}-aiplatform.googleapis.com"
    return host if is_regional(model, host) else ""


def _bedrock_endpoint(model: str, names: list[str], variables: Mapping[str, str]) -> str:
    """On Bedrock the profile in the model's name decides, and the reply leaves it out."""
    region = variables.get("AWS_REGION", "")
    profiles = [name for name in (model, *names) if ".anthropic." in name and claude_model(name) == claude_model(model)]
    usual_area = region[:2] if region.startswith(_AWS_AREAS_WITH_A_PROFILE) else "global"
    area = variables.get("ANTHROPIC_BEDROCK_REGION_PREFIX") or usual_area
    profile = profiles[0] if profiles else f"{area}.anthropic.{model}"
    if not is_regional(profile, None):
        return ""
    return f"bedrock-runtime.{region}.amazonaws.com" if _REGION.fullmatch(region) else "amazonaws.com"


def _url_without_us(settings: Settings) -> str:
    for file in settings.files:
        url = file.env.get(BASE_URL)
        route = parse_route_url(url)
        if route is not None:
            url = route.was
        if url is not None:
            return url.strip()
    return ""


def _provider(url: str) -> str:
    """Only the host, since the rest may hold a secret. A local one may be a gateway, which tells nothing."""
    try:
        host = urlsplit(url).hostname
    except ValueError:
        return ""
    return "" if not host or is_local(host) or is_anthropic_url(url) else host
