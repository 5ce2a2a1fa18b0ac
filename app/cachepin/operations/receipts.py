"""What each step has cost and saved, as every screen shows it."""

from cachepin.claude_code.changes.today import SUGGESTIONS
from cachepin.claude_code.settings.undo_record import load_record
from cachepin.config.paths import Home
from cachepin.ledger.read.reader import LedgerReader
from cachepin.ledger.read.receipts import read_receipts
from cachepin.ledger.read.suggestions import read_no_suggestions_receipt
from cachepin.savings.receipts import Receipt


def all_receipts(home: Home, ledger: LedgerReader) -> list[Receipt]:
    receipts = read_receipts(ledger)
    switched_off_at = load_record(home).changed_at((SUGGESTIONS,))
    no_suggestions = read_no_suggestions_receipt(ledger, switched_off_at) if switched_off_at else None
    return [*receipts, no_suggestions] if no_suggestions else receipts
