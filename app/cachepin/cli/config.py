"""`config` and `clear`."""

import json
from argparse import Namespace

from cachepin.cli.output import print_json, print_table, say
from cachepin.config.configuration import load_configuration
from cachepin.config.paths import Home
from cachepin.service.bodies import clear_prompt_text
from cachepin.service.client import ServiceClient
from cachepin.service.launch import change_options


def config(home: Home, arguments: Namespace) -> None:
    name = arguments.name and arguments.name.replace("-", "_")
    if arguments.value is not None:
        change_options(home, {name: {"on": True, "off": False}.get(arguments.value, arguments.value)})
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
    if client := ServiceClient.find(home):
        client.engine("unload")  # or it would write its cache again later
    say(*([f"Deleted {folder}" for folder in clear_prompt_text(home)] or ["There is nothing to delete."]))


def shown(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return value if isinstance(value, str) else json.dumps(value)
