from context_report.statement.finding_ids import FindingId


def test_a_finding_is_explained_with_its_fix(cli):
    code, out, _ = cli("explain", "bad-encoding")
    assert (code, out.splitlines()[0]) == (0, "bad-encoding (error or warning)")
    assert FindingId.BAD_ENCODING.meaning in out
    assert f"Fix: {FindingId.BAD_ENCODING.fix}" in out


def test_an_unknown_id_is_refused_with_near_matches(cli):
    code, out, err = cli("explain", "bad-encodng")
    assert (code, out, "did you mean bad-encoding" in err) == (2, "", True)
