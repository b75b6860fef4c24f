import base64
import json

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519

from context_report import InputError, produce_statement, sign, verify

CURVES = {"ed25519": ed25519.Ed25519PrivateKey.generate, "p256": lambda: ec.generate_private_key(ec.SECP256R1())}


@pytest.fixture
def statement(examples):
    return produce_statement(subject=examples / "commit-message")


def pae(kind, payload):
    return b"DSSEv1 %d %s %d %s" % (len(kind), kind.encode(), len(payload), payload)


def scheme(curve):
    return [ec.ECDSA(hashes.SHA256())] if curve == "p256" else []


@pytest.mark.parametrize("curve", CURVES)
def test_our_envelope_verifies_with_plain_cryptography(curve, keys, statement):
    private, public = keys(key=CURVES[curve]())
    envelope = sign(statement, private)
    payload, (signature,) = base64.b64decode(envelope["payload"], validate=True), envelope["signatures"]
    key = serialization.load_pem_public_key(public.read_bytes())
    key.verify(base64.b64decode(signature["sig"]), pae(envelope["payloadType"], payload), *scheme(curve))
    assert (envelope["payloadType"], json.loads(payload)) == ("application/vnd.in-toto+json", statement)


@pytest.mark.parametrize("curve", CURVES)
def test_another_tool_s_envelope_verifies_with_no_keyid_and_in_either_alphabet(curve, keys, statement):
    key, payload = CURVES[curve](), json.dumps(statement, indent=7).encode()
    signature = key.sign(pae("application/vnd.in-toto+json", payload), *scheme(curve))
    envelope = {
        "payloadType": "application/vnd.in-toto+json",
        "payload": base64.urlsafe_b64encode(payload).decode().rstrip("="),
        "signatures": [7, {"sig": "!"}, {"sig": base64.urlsafe_b64encode(signature).decode()}],
    }
    result = verify(envelope, key=keys(key=key)[1])
    assert (result.signature, result.ok) == ("verified", True)


def test_other_bytes_another_key_and_no_signature_all_fail(keys, statement):
    private, public = keys()
    envelope = sign(statement, private)
    respaced = base64.b64encode(json.dumps(statement).encode()).decode()
    documents = [{**envelope, "payload": respaced}, {**envelope, "payloadType": "x"}, {**envelope, "signatures": []}]
    results = [*(verify(each, key=public) for each in documents), verify(envelope, key=keys("other")[1])]
    assert [(each.signature, each.failed) for each in results] == [("invalid", True)] * 4
    assert (verify(statement, key=public).signature, verify(statement, key=public).failed) == ("missing", True)
    assert (verify(envelope).signature, verify(envelope).ok) == ("unchecked", True)


def test_a_second_signature_keeps_the_first(keys, statement):
    author, catalog = keys("author"), keys("catalog")
    envelope = sign(sign(sign(statement, author[0]), catalog[0]), catalog[0])
    assert [verify(envelope, key=pair[1]).signature for pair in (author, catalog)] == ["verified"] * 2
    assert len(envelope["signatures"]) == 2


def test_keys_that_cannot_be_used_are_named_with_the_cause(keys, statement, monkeypatch, tmp_path):
    locked = keys("locked", encryption=serialization.BestAvailableEncryption(b"word"))[0]
    causes = {
        locked: "is encrypted",
        keys("wide", ec.generate_private_key(ec.SECP384R1()))[0]: "not an Ed25519 or P-256",
        keys()[1]: "not a private key",
        tmp_path / "gone.pem": "cannot be read",
    }
    for path, cause in causes.items():
        with pytest.raises(InputError, match=f"{path.name}: .*{cause}"):
            sign(statement, path)
    with pytest.raises(InputError, match="is a private key"):
        verify(statement, key=keys()[0])
    monkeypatch.setenv("CONTEXT_REPORT_KEY_PASSPHRASE", "word")
    assert verify(sign(statement, locked), key=tmp_path / "locked.pub.pem").ok


def test_the_commands_sign_check_and_say_when_they_have_not(cli, examples, keys, tmp_path, tree):
    (private, public), out = keys(), tmp_path / "signed.json"
    assert cli("produce", "--subject", examples / "commit-message", "--key", private, "--out", out)[0] == 0
    assert [cli("verify", out, "--key", key)[0] for key in (public, keys("other")[1])] == [0, 1]
    assert "not checked" in cli("verify", out)[1]
    assert cli("sign", out, "--key", private, "--out", private)[0] == 2
    assert cli("sign", tree({"a.json": "[]"}) / "a.json", "--key", private)[0] == 2
    inside = tree({"SKILL.md": "x", "key.pem": private.read_text()}, "leaky")
    assert "lies inside the subject" in cli("produce", "--subject", inside, "--key", inside / "key.pem")[2]
