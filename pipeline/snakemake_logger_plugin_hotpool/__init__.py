"""`--logger hotpool`: passes Snakemake's events to the run's supervisor.

Snakemake imports every logger plug-in whenever it starts, so this one imports nothing of hotpool.
"""

from collections.abc import Callable
from logging import Handler, LogRecord

from snakemake_interface_logger_plugins.base import LogHandlerBase

listeners: list[Callable[[LogRecord], None]] = []


class LogHandler(LogHandlerBase):
    writes_to_stream = writes_to_file = needs_rulegraph = False
    # Snakemake's own filter would keep events back under --quiet.
    has_filter = has_formatter = True

    def __post_init__(self) -> None:
        # The base class that comes with Snakemake 9.10 and 9.11 leaves this out.
        Handler.__init__(self)

    def emit(self, record: LogRecord) -> None:
        for listener in listeners:
            listener(record)
