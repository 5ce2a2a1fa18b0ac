"""The commands `export` and `import`."""

from argparse import Namespace

from cachepin.cli.ledger import catch_up_visibly, current_ledger
from cachepin.cli.output import print_json, say
from cachepin.config.paths import Home
from cachepin.ledger.transfer.extent import Extent
from cachepin.operations.transfer import describe_import, export_history, import_history
from cachepin.pricing.formatting import counted


def export(home: Home, arguments: Namespace) -> None:
    with current_ledger(home, projects=arguments.projects) as ledger:
        extent = Extent(arguments.since, arguments.until, ledger.kept)
    calls = export_history(home, arguments.file, with_names=not arguments.no_names, extent=extent)
    if arguments.json:
        print_json({"calls": calls})
    else:
        say(f"Exported {counted(calls, 'call')} to {arguments.file}. It holds no prompt text.")


def import_(home: Home, arguments: Namespace) -> None:
    catch_up_visibly(home)  # so that a call which both sides have is known to be this one's
    imported = import_history(home, *arguments.files)
    if arguments.json:
        print_json(vars(imported) | {"sources": len(imported.sources)})
    else:
        say(describe_import(imported))
