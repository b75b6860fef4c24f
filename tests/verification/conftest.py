import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519


@pytest.fixture
def keys(tmp_path):
    """Write a key pair, and give the paths of its private and its public half."""

    def write(name="key", key=None, encryption=None):
        key, pem = key or ed25519.Ed25519PrivateKey.generate(), serialization.Encoding.PEM
        private, public = tmp_path / f"{name}.pem", tmp_path / f"{name}.pub.pem"
        form = serialization.PrivateFormat.PKCS8
        private.write_bytes(key.private_bytes(pem, form, encryption or serialization.NoEncryption()))
        public.write_bytes(key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo))
        return private, public

    return write
