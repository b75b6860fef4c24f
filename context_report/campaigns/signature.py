"""Verifies that a campaign's lock and ledger are as they were written, and signs them so that a stranger can too."""

from pathlib import Path

from context_report._util.errors import InputError
from context_report._util.files import dump_json, read_json, write_text
from context_report._util.text import counted
from context_report._version import __version__
from context_report.campaigns.folder import Opened, open_folder
from context_report.campaigns.lock import LEDGER, LOCK
from context_report.campaigns.transcripts import edited_transcripts, recorded_transcripts
from context_report.ledger import Key, LedgerError
from context_report.plans.results import AuditResult
from context_report.statement.attestations import CAMPAIGN, attestation_type, problems_of, unlike_files
from context_report.statement.digests import scan
from context_report.statement.envelopes import is_envelope, unwrap
from context_report.statement.schema import STATEMENT_TYPE
from context_report.statement.signatures import PublicKey, sign

SIGNED = "campaign.signed.json"


def sign_folder(opened: Opened, key: Path) -> Path:
    """Sign the digests of the lock and the ledger with a private key, and return the envelope's file."""
    folder, ledger = opened.lock.folder, opened.ledger
    with ledger.exclusive():
        subjects = [
            {"name": name, "digest": {"sha256": scan(folder / name).digests()["sha256"]}} for name in (LOCK, LEDGER)
        ]
    predicate = {
        "name": opened.lock.spec["name"],
        "producer": f"context-report {__version__}",
        "ledger": ledger.position,
    }
    statement = {"_type": STATEMENT_TYPE, "subject": subjects, "predicateType": CAMPAIGN, "predicate": predicate}
    write_text(folder / SIGNED, dump_json(sign(statement, key)))
    return folder / SIGNED


def verify_folder(folder: Path, secret: Key | None, public: Path | None) -> AuditResult:
    """Check the lock and the hash chain; also the MACs if given the `secret`, and the signature by a `public` key."""
    signer = PublicKey(public) if public else None
    try:
        opened = open_folder(folder, secret)
        for path in edited_transcripts(folder, opened.population):
            raise InputError(f"{path}: was edited: it is not the transcript that the ledger names")
        if signer or (folder / SIGNED).exists():
            _check_signed(folder, signer)
    except (LedgerError, InputError) as error:
        if not any((folder / name).exists() for name in (LOCK, LEDGER)):
            raise
        return AuditResult("failed", str(error))
    return _summarize(opened, secret, signer)


def _summarize(opened: Opened, secret: Key | None, signer: PublicKey | None) -> AuditResult:
    """Say what was and was not established about a folder in which no fault was found."""
    ledger, assignments = opened.ledger, opened.population.units.values()
    if ledger.interruption:
        return AuditResult("undetermined", f"{ledger.path}: {ledger.interruption}. Every earlier record is intact.")
    if secret and not ledger.key_id and not signer:
        return AuditResult("undetermined", "A key is set, and the ledger is whole but is not authenticated with it.")
    checked = []
    if secret and ledger.key_id:
        checked.append("Every record's MAC is the key's.")
    if signer:
        checked.append("The signature over both is that of the public key.")
    attempts = counted(sum(len(assignment.attempts) for assignment in assignments), "attempt")
    summary = f"The lock and the ledger are whole: {counted(len(assignments), 'assignment')}, {attempts}."
    missing = sum(not path.is_file() for path, _ in recorded_transcripts(opened.lock.folder, opened.population))
    if missing:
        summary += f" Not here, and so not checked: {counted(missing, 'transcript')}."
    caveat = "Only hashes were checked, and whoever can write here can make those anew; use a key, or --key."
    return AuditResult("passed", summary, checked or [caveat])


def _check_signed(folder: Path, signer: PublicKey | None) -> None:
    """Raise unless the signed statement is about these files and, given a `signer`, was signed by that key."""
    path = folder / SIGNED
    envelope = read_json(path)
    if signer and not (is_envelope(envelope) and signer.signed(envelope)):
        raise InputError(f"{path}: no signature in it is that of {signer.path}")
    statement = unwrap(envelope)
    valid = attestation_type(statement) == CAMPAIGN and not problems_of(statement)
    if not valid or [each["name"] for each in statement["subject"]] != [LOCK, LEDGER]:
        raise InputError(f"{path}: is not the statement of a campaign")
    for difference in unlike_files(statement, folder):
        raise InputError(f"{difference} from what was signed; if the campaign has gone on since, sign it again")
