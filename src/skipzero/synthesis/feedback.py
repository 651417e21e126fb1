"""What became of each design, for the model and for the user."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..runtime.memory import describe_bytes
from ..tensor.explanation import describe_seconds
from .prompting import clipped, one_line

_DETAIL_CHARACTERS = 3_000
_HISTORY = 40  # designs
# `status` and `note` are as in a candidate of `tune`. A `reason` in any command's JSON is prose, and this is a word.
_JSON_KEYS = {"outcome": "status", "reason": "check", "detail": "note"}


class Trial(NamedTuple):
    """A design and its verdict. `outcome` is "won", "slower", "refused" or "skipped"."""

    round: int
    name: str
    idea: str
    outcome: str
    reason: str = ""
    detail: str = ""
    seconds: float | None = None
    incumbent_seconds: float | None = None
    registers: int | None = None
    spill_bytes: int | None = None
    nbytes: int | None = None

    @property
    def gain(self) -> float | None:
        """Its speed over that of the best at the time."""
        return self.incumbent_seconds / self.seconds if self.seconds and self.incumbent_seconds else None

    def to_dict(self) -> dict[str, Any]:
        return {_JSON_KEYS.get(key, key): x for key, x in self._asdict().items()} | {"gain": self.gain}

    def verdict(self) -> str:
        if self.outcome in ("refused", "skipped") or not (self.seconds and self.incumbent_seconds):
            return f"{self.outcome} ({self.reason})" if self.reason else self.outcome
        times = f"{describe_seconds(self.seconds)} against {describe_seconds(self.incumbent_seconds)}, {self.gain:.2f}x"
        is_close = self.outcome == "slower" and self.seconds <= self.incumbent_seconds
        return f"{'within the noise' if is_close else self.outcome}: {times}"


def describe_verdicts(trials: Sequence[Trial]) -> str:
    return "\n\n".join(map(_describe, trials))


def describe_history(trials: Sequence[Trial]) -> str:
    lines = (f"- Round {t.round}, `{t.name}`, {t.verdict()}. {one_line(t.idea, 160)}" for t in trials[-_HISTORY:])
    return "\n".join(lines) or "None."


def _describe(trial: Trial) -> str:
    facts = [
        *([f"{describe_bytes(trial.nbytes)} packed"] if trial.nbytes else []),
        *([] if trial.registers is None else [f"{trial.registers} registers"]),
        *([] if trial.spill_bytes is None else [f"{trial.spill_bytes} bytes of spills"]),
    ]
    detail = trial.detail.strip() and f"```text\n{clipped(trial.detail.strip(), _DETAIL_CHARACTERS)}\n```"
    return "\n\n".join(filter(None, (f"## `{trial.name}`: {trial.verdict()}", ", ".join(facts), detail)))
