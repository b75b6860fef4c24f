"""Small catalogs, and keys, for the tests of `catalog`."""

import subprocess

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519

SKILL = "---\nname: tidy\ndescription: Tidies imports.\n---\nSort them.\n"
HOOKS = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}


def plugin(folder, **extra):
    return {f"{folder}/.claude-plugin/plugin.json": {"name": "kit"}, f"{folder}/skills/tidy/SKILL.md": SKILL, **extra}


def marketplace(*entries, **extra):
    return {".claude-plugin/marketplace.json": {"name": "shop", "plugins": list(entries), **extra}}


def git(repository, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    run = subprocess.run(["git", *identity, *arguments], cwd=repository, check=True, capture_output=True, text=True)
    return run.stdout.strip()


def commit(repository):
    for arguments in (["init"], ["add", "."], ["commit", "-m", "change"]):
        git(repository, *arguments)
    return git(repository, "rev-parse", "HEAD")


def key_pair(path):
    """Write a private key to `path`, and return the path of its public one."""
    key, pem = ed25519.Ed25519PrivateKey.generate(), serialization.Encoding.PEM
    path.write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
    public = path.with_suffix(".pub")
    public.write_bytes(key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo))
    return public
