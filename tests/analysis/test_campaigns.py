from pathlib import Path

import pytest

from context_report import Campaign, open_store
from context_report.analysis import campaigns

CAMPAIGN = Path(__file__).parents[1] / "released/campaign-1"


@pytest.mark.parametrize("of", ["assignments", "attempts"])
def test_only_arms_and_claims_compute_the_report(of, monkeypatch):
    monkeypatch.setattr(campaigns, "describe", lambda *_: pytest.fail("the report was computed"))
    assert not open_store(CAMPAIGN).campaigns(of).empty


@pytest.mark.parametrize("of", ["arms", "assignments", "attempts", "claims"])
def test_each_table_has_the_name_and_the_evidence_of_the_report(of):
    report, table = Campaign(CAMPAIGN).report().to_dict(), open_store(CAMPAIGN).campaigns(of)
    assert (set(table["campaign"]), set(table["evidence"])) == ({report["name"]}, {report["evidence"]})
