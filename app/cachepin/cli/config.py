"""`config`, `clear` and `autostart`."""

import json
from argparse import Namespace

from cachepin.actions.clear import clear_prompt_text
from cachepin.claude_code.hook import own_command
from cachepin.cli.output import print_json, print_table, say
from cachepin.config.configuration import load_configuration
from cachepin.config.paths import Home
from cachepin.control.launch import change_options
from cachepin.login import login_item, start_at_login

_SWITCH_WORDS = {"on": True, "off": False}


def config(home: Home, arguments: Namespace) -> None:
    name = arguments.name and arguments.name.replace("-", "_")
    if arguments.value is not None:
        value = _SWITCH_WORDS.get(arguments.value, arguments.value)
        change_options(home, {name: value})
    configuration = load_configuration(home)
    options = configuration.options()
    if name:
        configuration.changed({name: options.get(name)})  # refuses an unknown name
        options = {name: options[name]}
    if arguments.json:
        print_json(options)
    else:
        print_table(("Option", "Value"), ((name, shown(value)) for name, value in options.items()))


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
