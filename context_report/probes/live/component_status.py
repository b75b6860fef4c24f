"""How each skill, command, subagent and instruction file stands in what the client sent."""

from context_report.artifacts.components import TextComponent
from context_report.clients.request_diff import body_arrived, listing_status, text_status
from context_report.clients.scenario import PROMPT, ClientRun, Step
from context_report.llm.gateway.wire_formats import Call
from context_report.probes.context import ProbeContext
from context_report.probes.live.session import Live, Opening

ARRIVES = ("listed", "loaded", "cut", "name-only")

_MOST_RETRIES = 8


def status_in(live: Live, opening: Opening, context: ProbeContext, prose: TextComponent) -> str | None:
    """Its status in the first request, which is "absent" if it is not there. None if that cannot be told."""
    if prose.kind in ("instructions", "import"):
        return text_status(opening.addition, context.artifact, prose)
    status = listing_status(opening.addition, context.artifact, context.profile, prose)
    offered = live.client.driver.user_commands(opening.client_run.stdout)
    if status == "absent" and prose.status == "unlisted":
        return "unlisted" if offered and prose.listed_as in offered else None
    return status


def bodies(live: Live) -> dict[str, bool | None]:
    """For the file of each listed skill and command, whether its body arrived once it was invoked."""
    opening = live.opening()
    invoked, driver = list(opening.invoked), live.client.driver
    arrived = {prose.place.path: _arrived(prose, opening.client_run, n) for n, prose in enumerate(invoked, 1)}
    quiet = Step(muted=live.prompt_guards([live.context]))
    # They shared a conversation, and one skill can keep the model from calling the next.
    for prose in [prose for prose in invoked[1:] if arrived[prose.place.path] is False][:_MOST_RETRIES]:
        if isinstance(call := driver.skill_call(prose.listed_as), Call):
            arrived[prose.place.path] = _arrived(prose, live.watch([live.package()], [quiet, Step([call])]), 1)
            invoked.remove(prose)
    arrived |= {prose.place.path: None for prose in invoked[1:] if arrived[prose.place.path] is False}
    listed = [prose for prose in live.context.artifact.prose if prose.kind in ("skill", "command") and prose.always]
    if named := [prose for prose in listed if prose not in opening.invoked and prose.listed_as.isascii()]:
        prompt = " ".join([PROMPT, *(str(driver.skill_call(prose.listed_as)) for prose in named)])
        request = live.watch([live.package()], [quiet], prompt=prompt).opening
        arrived |= {prose.place.path: body_arrived(prose, request.texts) if request else None for prose in named}
    return arrived


def _arrived(prose: TextComponent, client_run: ClientRun, number: int) -> bool | None:
    if (phase := client_run.completed(number)) is None:
        return None
    seen = body_arrived(prose, (text for later in client_run.phases[number:] for text in later.texts))
    # A guard can refuse the call, and a command that the body runs can fail for want of a program.
    excused = (phase.hook_runs and not phase.ran) or "!`" in prose.on_demand or "```!" in prose.on_demand
    return None if excused and not seen else seen
