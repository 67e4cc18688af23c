"""Commands in the test's own process, which has imported torch already."""

import json

from click.testing import CliRunner

from hotpool.cli import main


def invoke(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def rows(*arguments, status=0):
    return json.loads(invoke(*arguments, "--json", status=status).stdout)


def refusal(*arguments):
    return invoke(*arguments, status=2).stderr


def scores(found):
    """The probabilities of one video's rows, in the order of their classes."""
    return [row["probability"] for row in sorted(found, key=lambda row: row["label"])]
