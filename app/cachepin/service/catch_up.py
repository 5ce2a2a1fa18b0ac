"""Brings the ledger up to date before a command reads it."""

from cachepin.config.paths import Home
from cachepin.service.client import ServiceClient


def catch_up(home: Home) -> None:
    if client := ServiceClient.find(home):
        client.catch_up()
