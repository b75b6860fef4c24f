"""Reads and writes ledgers: hash-chained, authenticated JSON Lines. `spec/ledger.md` defines the bytes."""

from context_report.ledger.chain import Ledger, Record
from context_report.ledger.keys import KEY_FILE_VARIABLE, KEY_VARIABLE, Key, find_key, new_key_file
from context_report.ledger.lines import LedgerError

__all__ = ["KEY_FILE_VARIABLE", "KEY_VARIABLE", "Key", "Ledger", "LedgerError", "Record", "find_key", "new_key_file"]
