"""A crash of ours costs one row, and the others stand."""

import logging
from collections.abc import Callable

from context_report.statement.rows import Row

log = logging.getLogger("context_report")


def guarded(attribute: str, probe: Callable[[], Row]) -> Row:
    try:
        return probe()
    except Exception as error:
        log.debug("the %s probe crashed", attribute, exc_info=True)
        return Row(attribute, "Error", f"context-report crashed here ({type(error).__name__}); --verbose shows where.")
