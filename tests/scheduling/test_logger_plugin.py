from logging import makeLogRecord

import snakemake_logger_plugin_hotpool as plugin


def test_events_are_passed_on_also_under_the_base_class_of_snakemake_9_10(monkeypatch):
    """That class does not set up the `logging.Handler` that it derives from."""
    heard, event = [], makeLogRecord({"msg": "a job started"})
    monkeypatch.setattr(plugin.LogHandlerBase, "__init__", lambda self: self.__post_init__())
    monkeypatch.setattr(plugin, "listeners", [heard.append])
    plugin.LogHandler().handle(event)
    assert heard == [event]
