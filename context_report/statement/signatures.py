"""Signing a statement, and checking an envelope's signatures, with keys in PEM files as openssl makes them."""

import os
from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from context_report._util.errors import InputError
from context_report._util.files import dump_json, read_text
from context_report.statement.attestations import problems_of
from context_report.statement.envelopes import PAYLOAD_TYPE, decoded, is_envelope, unwrap

PASSPHRASE_VARIABLE = "CONTEXT_REPORT_KEY_PASSPHRASE"

_Path = str | os.PathLike[str]


class PublicKey:
    """An Ed25519 or ECDSA P-256 key to check signatures with."""

    def __init__(self, path: _Path) -> None:
        from cryptography.exceptions import UnsupportedAlgorithm
        from cryptography.hazmat.primitives.serialization import load_pem_public_key

        self.path, pem = Path(path), _pem(Path(path))
        if b"PRIVATE KEY" in pem:
            raise InputError(f"{path}: is a private key; `openssl pkey -in {path} -pubout` gives its public one")
        try:
            self._key = _supported(load_pem_public_key(pem), self.path)
        except (ValueError, UnsupportedAlgorithm) as error:
            raise error if isinstance(error, InputError) else InputError(f"{path}: not a public key in PEM") from None

    def signed(self, envelope: Mapping[str, Any]) -> bool:
        """Whether any signature is this key's, over the bytes as they came. A `keyid` is only a hint."""
        from securesystemslib.dsse import Envelope
        from securesystemslib.exceptions import UnverifiedSignatureError
        from securesystemslib.signer import Signature

        entries = envelope.get("signatures")
        try:
            signed = Envelope(decoded(envelope["payload"], "payload"), str(envelope["payloadType"]), {}).pae()
        except (InputError, UnicodeEncodeError):
            return False
        for entry in entries if isinstance(entries, list) else ():
            try:
                self._key.verify_signature(Signature(self._key.keyid, decoded(entry["sig"], "sig").hex()), signed)
            except (UnverifiedSignatureError, InputError, KeyError, TypeError):
                continue
            return True
        return False


class PrivateKey:
    """An Ed25519 or ECDSA P-256 key to sign with. It cannot be pickled, so it stays in the process that read it."""

    def __init__(self, path: _Path) -> None:
        from cryptography.exceptions import UnsupportedAlgorithm
        from cryptography.hazmat.primitives.serialization import load_pem_private_key
        from securesystemslib.signer import CryptoSigner

        self.path, pem = Path(path), _pem(Path(path))
        locked = b"ENCRYPTED" in pem
        try:
            key = load_pem_private_key(pem, os.fsencode(os.environ.get(PASSPHRASE_VARIABLE, "")) if locked else None)
        except (ValueError, TypeError, UnsupportedAlgorithm):
            cause = (
                f"is encrypted; put its passphrase in {PASSPHRASE_VARIABLE}" if locked else "not a private key in PEM"
            )
            raise InputError(f"{path}: {cause}") from None
        self._signer = CryptoSigner(key, _supported(key.public_key(), self.path))
        self.keyid: str = self._signer.public_key.keyid

    def sign(self, document: Mapping[str, Any]) -> dict[str, Any]:
        """An envelope for a statement. One that is an envelope already keeps its bytes, and the others' signatures."""
        from securesystemslib.dsse import Envelope

        wrapped = is_envelope(document)
        payload = decoded(document["payload"], "payload") if wrapped else dump_json(document).encode()
        given = document.get("signatures") if wrapped else []
        others = [each for each in given if isinstance(each, dict)] if isinstance(given, list) else []
        signature = bytes.fromhex(Envelope(payload, PAYLOAD_TYPE, {}).sign(self._signer).signature)
        own = {"keyid": self.keyid, "sig": b64encode(signature).decode()}
        return {
            "payloadType": PAYLOAD_TYPE,
            "payload": b64encode(payload).decode(),
            "signatures": [*(each for each in others if each.get("keyid") != self.keyid), own],
        }


def sign(statement: Mapping[str, Any], key: _Path) -> dict[str, Any]:
    """A DSSE envelope that holds a valid statement, signed with the private key in the PEM file `key`."""
    signer = PrivateKey(key)
    if errors := problems_of(unwrap(statement)):
        raise InputError(f"not a valid statement, so it is not signed: {errors[0]}")
    return signer.sign(statement)


def _pem(path: Path) -> bytes:
    return read_text(path).encode()


def _supported(public: Any, path: Path) -> Any:
    from cryptography.hazmat.primitives.asymmetric import ec, ed25519
    from securesystemslib.signer import SSlibKey

    p256 = isinstance(public, ec.EllipticCurvePublicKey) and isinstance(public.curve, ec.SECP256R1)
    if not (p256 or isinstance(public, ed25519.Ed25519PublicKey)):
        raise InputError(f"{path}: not an Ed25519 or P-256 key; `openssl genpkey -algorithm ed25519` makes one")
    return SSlibKey.from_crypto(public)
