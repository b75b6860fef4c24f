"""Exit 0 if the store bears out the claim with this id, in the words in which the plan sealed it."""

import json
import sys
from pathlib import Path

HERE = Path(__file__).parent


def main(id: str) -> None:
    """Check one of the paper's claims against the results and the sealed plan."""
    claims = json.loads((HERE / "results.json").read_text(encoding="utf-8"))["claims"]
    plan = json.loads((HERE / ".plan-auditor/plan.json").read_text(encoding="utf-8"))
    sealed = {each["id"]: each["description"] for each in plan["requirements"]}
    if unsealed := [name for name, claim in claims.items() if sealed.get(name) != claim["says"]]:
        sys.exit(f"the plan does not state these claims as the paper does: {', '.join(unsealed)}")
    if not claims.get(id, {}).get("holds"):
        sys.exit(f"the store does not bear this out: {sealed.get(id, id)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
