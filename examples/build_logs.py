"""The examples' own tool and task: made-up build logs, which together far outgrow the budget."""

TOKEN_BUDGET = 4_000
SYSTEM_PROMPT = "You look after a build farm. Quote the log lines that you rely on."
TASK = "Build 8 failed. Go through builds 1 to 8, one at a time, and tell me why."

NAME = "build_log"
DESCRIPTION = "The whole log of one build."
SCHEMA = {"type": "object", "properties": {"build": {"type": "integer"}}, "required": ["build"]}

_REMARKS = {
    1: "note: the vendored zlib stays at 1.2.13 until the waiver runs out",
    8: "error: the waiver for a vendored dependency has run out",
}


def build_log(build: int) -> str:
    lines = [f"compiled module_{build}_{step} in {build * step % 97} ms" for step in range(60)]
    lines.insert(30, _REMARKS.get(build, "all checks passed"))
    return "\n".join(lines)
