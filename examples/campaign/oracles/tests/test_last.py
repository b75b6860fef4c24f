from last import last


def test_last():
    assert last([1, 2]) == 2
