"""The package under the real adapters for Snowflake, BigQuery and Databricks, on stand-ins for those services."""

import pytest

from engines.stand_ins import on
from harness import ROOT

pytestmark = pytest.mark.slow


@on("snowflake", "bigquery", "databricks")
def test_the_self_check_passes_and_leaves_nothing(cloud):
    succeeded, said = cloud.dbt(ROOT, "run", "--select=+workaudit__self_check", "--vars=workaudit_self_check: true")

    assert succeeded, said
    assert f"the self-check passed on {cloud.kind}" in said
    assert not [name for name in cloud.tables() if "self_check" in name]
    faults, models = cloud.unparsable()
    assert not faults, faults[:5]
    assert models > 40
