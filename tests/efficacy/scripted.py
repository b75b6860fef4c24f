"""A scripted model and a small ablation to put to it. It proves mechanics, never efficacy."""

import json
from pathlib import Path

VECTORS = Path(__file__).parent.parent / "vectors"
PRINT, ANIMAL = "no-print-calls-in-library-code", "always-mention-an-animal"
STYLE = "# Style\n\n- No print calls in library code.\n- Always mention an animal.\n"
MODEL, JUDGE = {"provider": "anthropic", "id": "m"}, {"provider": "anthropic", "id": "judge"}
KEY = "sk-test-7d1e5c90b3a64f28"


def obedient(prompt):
    return ("return 1" if "No print" in prompt else "print(1)") + (" # zebra" if "animal" in prompt else "")


def judged(question):
    """The criterion and the answer in a question to the judge."""
    fields = dict(line.split(": ", 1) for line in question.split("\n") if ": " in line)
    return fields["Criterion"], json.loads(fields["Answer"])


def fair(question):
    criterion, answer = judged(question)
    return "YES" if ("print(" not in answer if "print" in criterion else "zebra" in answer) else "NO"


def serve(request):
    return (fair if request.body["model"] == "judge" else obedient)(request.prompt)


class Askers:
    """An `asker_factory` that keeps what each model was asked."""

    def __init__(self, subject=obedient, judge=fair):
        self.scripts, self.asked, self.judged = (subject, judge), [], []

    def __call__(self, model, *, effort=None, cwd=None):
        is_judge = "judge" in model.id
        return _Asker(self.scripts[is_judge], self.judged if is_judge else self.asked)


class _Asker:
    def __init__(self, script, seen):
        self._script, self._seen = script, seen
        self.last_usage = {"inputTokens": 10, "outputTokens": 5}

    def ask(self, prompt):
        self._seen.append(prompt)
        return self._script(prompt)


def tasks(count, *rules, **more):
    return {"tasks": [{"id": f"t{n}", "prompt": f"Task {n}.", "rules": list(rules), **more} for n in range(count)]}


def load(file):
    return json.loads(file.read_text())


def row_in(file, attribute="efficacy"):
    return next(row for row in load(file)["predicate"]["attributes"] if row["attribute"] == attribute)


def row_of(folder, attribute="efficacy", suffix=".json"):
    """Of the model `m`, in a run or in an out folder that has one run."""
    (file,) = folder.rglob(f"*--m{suffix}")
    return row_in(file, attribute)


def rounded(value):
    return json.loads(json.dumps(value), parse_float=lambda text: round(float(text), 9))


def snapshot(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}
