"""`config`, `clear` and `autostart`."""

import json
import re
from argparse import Namespace

from cachepin.claude_code.hook import own_command
from cachepin.cli.output import print_json, print_table, say
from cachepin.config.configuration import Configuration, load_configuration
from cachepin.config.option_words import SUBSCRIPTION_TERMS
from cachepin.config.paths import Home
from cachepin.control.launch import change_options
from cachepin.login import login_item, start_at_login
from cachepin.operations.clear import clear_prompt_text

_SWITCH_WORDS = {"on": True, "off": False, "yes": True, "no": False, "true": True, "false": False}
_GROUPED_DIGITS = re.compile(r"\d{1,3}(,\d{3})+(\.\d+)?")
_THOUSANDS_OF_TOKENS = re.compile(r"(\d+)[kK]")


def config(home: Home, arguments: Namespace) -> None:
    name = arguments.name and arguments.name.replace("-", "_")
    if arguments.value is not None:
        change_options(home, {name: _as_typed(name, arguments.value)})
    configuration = load_configuration(home)
    options = configuration.options()
    if name:
        configuration.changed({name: options.get(name)})  # refuses an unknown name
        options = {name: options[name]}
    if arguments.json:
        print_json(options)
    else:
        print_table(("Option", "Value"), ((name, shown(value)) for name, value in options.items()))
        if arguments.value is not None and options.get("keep_warm"):
            say(SUBSCRIPTION_TERMS)


def _as_typed(name: str, text: str) -> object:
    """What a word means depends on the option: "off" is false only for a switch."""
    default = Configuration().options().get(name)
    if isinstance(default, bool):
        return _SWITCH_WORDS.get(text.strip().lower(), text)
    if not isinstance(default, int | float):
        return text
    number = text.strip().removeprefix("$") if name.endswith("_usd") else text.strip()
    if name == "context" and (thousands := _THOUSANDS_OF_TOKENS.fullmatch(number)):
        return int(thousands[1]) * 1024
    return number.replace(",", "") if _GROUPED_DIGITS.fullmatch(number) else number


def clear(home: Home, arguments: Namespace) -> None:
    folders = clear_prompt_text(home)
    for folder in folders:
        say(f"Deleted {folder}")
    if not folders:
        say("There is nothing to delete.")


def autostart(home: Home, arguments: Namespace) -> None:
    if arguments.state:
        start_at_login(arguments.state == "on", own_command())
    say(f"Start at login is {shown(login_item().is_on())}.")


def shown(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return value if isinstance(value, str) else json.dumps(value)
