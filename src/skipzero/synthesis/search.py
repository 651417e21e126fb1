"""The loop: ask for designs, have each judged, keep a winner at once, and tell the model what happened."""

import datetime
import hashlib
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import __version__
from ..kernels.written.design import Design
from ..tensor import Tensor, explain, tune
from ..tensor.hooks import front, is_recorded
from ..tuning.kept import Kept, keep, recall
from ..tuning.store import key_for
from .bandwidth import measured_once
from .briefing import Briefing
from .conversation import Conversation, notice_for
from .feedback import Trial, describe_history
from .judging import Judge
from .problem import Problem, problem_of
from .prompting import one_line, prompt
from .providers.base import Allowance, LimitReached, Provider, ProviderError
from .replies import Proposal, proposals_in

TUNE_BUDGET = 5.0  # `tune`'s own default, so that the two share a remembered search
_MOST_REFUSALS = 2  # in a row


class Search:
    """One run for one product. Whatever ends it, `trials` and `kept` say how far it came."""

    def __init__(self, A: Any, x: Any, budget: float, say: Callable[[str], None]) -> None:
        self._start = time.monotonic()
        self.problem = front().on_constants(problem_of, A, x) if is_recorded(A) or is_recorded(x) else problem_of(A, x)
        self._operands, self._say, self._tune_budget = (A, x), say, min(TUNE_BUDGET, budget / 2)
        self.trials: list[Trial] = []
        self.replies: list[str] = []  # for each round, "complete" or what was amiss
        self.kept = recall(self.problem.key)
        self._beaten = {self.kept.design.digest} if self.kept else set()  # what a winner of this run may replace
        self.ended, self.ending = "", ""  # as a word, and in words
        self.gain = 1.0  # over the incumbent at the start
        self.baseline = self.strategy = ""  # the names of that incumbent, and of the best
        self._tuned: Tensor | None = None

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._start

    def tuned(self) -> Tensor:
        """The matrix, packed for the best so far."""
        if self._tuned is None:
            self._tuned = tune(*self._operands, budget=self._tune_budget)
        return self._tuned

    def rehearse(self, rounds: int) -> Conversation:
        """The start of a run, with nothing sent."""
        with self._judge() as judge:
            return self._begin(judge, rounds)

    def run(self, provider: Provider, rounds: int, allowance: Allowance) -> None:
        provider.open(_subject(self.problem), self._say)
        summary = None
        try:
            with self._judge() as judge:
                self._converse(judge, provider, rounds, allowance)
        except LimitReached as limit:
            self.ended, self.ending = limit.limit, str(limit)
        except ProviderError as error:
            self.ended, self.ending = "error", str(error)
            raise ProviderError(f"{error}{'. The best design so far is kept' * bool(self.kept)}") from None
        except KeyboardInterrupt:
            self.ended, self.ending = "interrupted", "it was interrupted"
            raise
        except Exception as error:
            self.ended, self.ending = "error", str(error)
            raise
        finally:
            if self.ended in ("rounds", "budget", "tokens"):
                summary = prompt("finished", ending=self.ending, history=describe_history(self.trials))
            provider.close(summary)

    def adopt(self, offer: Kept) -> Trial:
        """Judge a design from elsewhere. One that is right and does not win is kept too, unless another already is.

        `tune` then races it with its own kernels, rather than taking it on trust.
        """
        origin = {**offer.origin, "imported": _today(), "tune_budget": self._tune_budget}
        with self._judge() as judge:
            self._seen.clear()
            trial = self._try(judge, Proposal(offer.design.name, offer.design), 0, None, origin)
        self.kept = recall(self.problem.key)
        if trial.outcome == "slower" and self.kept is None:
            self.kept = Kept(offer.design, origin, min(trial.gain or 1.0, 1.0))
            keep(self.problem.key, self.kept)
        self.ended, self.ending = "import", "the design was judged"
        return trial

    def _judge(self) -> Judge:
        self._report = explain(self.tuned(), self._operands[1]).to_dict()
        self.baseline = self.strategy = self._report["strategy"]
        is_running = self.kept is not None and self.kept.design.title == self.baseline
        self._earlier_gain = max(self.kept.gain, 1.0) if self.kept and is_running else 1.0
        self._seen = {self.kept.design.digest: "it is the best so far"} if self.kept and is_running else {}
        return Judge(self.problem, self.baseline)

    def _begin(self, judge: Judge, rounds: int) -> Conversation:
        design = self.kept.design if self.kept else None
        self._briefing = Briefing(self.problem, self._operands[1], self._tune_budget, design)
        # Figures that `tune` remembers come first, so that a dry run and the real one say the same.
        rows = (*self._briefing.candidates, *self._report["candidates"])
        times = (row["seconds"] for row in rows if (row["strategy"], row["status"]) == (self.baseline, "best"))
        key = key_for((), self.problem.device, "incumbent", self.problem.key, self.baseline)
        self._best_seconds = next(filter(None, times), None) or measured_once(key, judge.incumbent_seconds)
        return Conversation(self._briefing, rounds, self._best_seconds)

    def _converse(self, judge: Judge, provider: Provider, rounds: int, allowance: Allowance) -> None:
        self._say(f"starting from {self.baseline}")
        conversation = self._begin(judge, rounds)
        best = self._briefing.first_best
        for number in range(1, rounds + 1):
            allowance.seconds_left()
            self._say(f"round {number} of {rounds}: asking {provider.name}")
            reply = conversation.ask(provider, allowance, self._say)
            proposals = [] if reply.ending == "refused" else proposals_in(reply.text, reply.ending == "cut off")
            self.replies.append(notice_for(reply, bool(proposals)) or "complete")
            state = self.replies[-1].replace("_", " ")
            self._say(f"reply: {state}; designs: {len(proposals)}; tokens: {allowance.describe_tokens()}")
            if self.replies[-_MOST_REFUSALS:] == ["refused"] * _MOST_REFUSALS:
                raise ProviderError(f"{provider.name} declined {_MOST_REFUSALS} times in a row; try another model")
            origin = {"llm": provider.name, "round": number, "date": _today(), "skipzero": __version__}
            origin["tune_budget"] = self._tune_budget
            for proposal in proposals:
                trial = self._try(judge, proposal, number, allowance.deadline - time.monotonic(), origin)
                self._best_seconds = trial.incumbent_seconds or self._best_seconds
                if trial.outcome == "won" and proposal.design and trial.seconds:
                    best, self._best_seconds = self._briefing.written(proposal.design, trial.nbytes or 0), trial.seconds
            if any(trial.reason == "out-of-time" for trial in self.trials):
                allowance.seconds_left()
            if number < rounds:
                conversation.answer(reply, self.trials, best, self._best_seconds)
        self.ended, self.ending = "rounds", "all the rounds were done"

    def _try(self, judge: Judge, proposal: Proposal, number: int, left: float | None, origin: dict[str, Any]) -> Trial:
        design = proposal.design
        heading = (number, one_line(proposal.name, 60), one_line(design.idea) if design else "")
        if design is None:
            trial = Trial(*heading, "refused", "description", proposal.fault)
        elif design.digest in self._seen:
            trial = Trial(*heading, "skipped", "repeated", self._seen[design.digest])
        elif left is not None and left <= 0:
            trial = Trial(*heading, "skipped", "out-of-time", "the budget of time was spent")
        else:
            verdict = judge.judge(design, seconds=left)
            trial = Trial(*heading, **{field: getattr(verdict, field) for field in Trial._fields[len(heading) :]})
            self._seen[design.digest] = f"it is the same as `{trial.name}` of round {number}, {trial.verdict()}"
        self.trials.append(trial)
        if design and trial.outcome == "won":
            self._keep(design, trial, origin)
            judge.promote(design)
        self._say(f"  {trial.name}: {trial.verdict()}")
        return trial

    def _keep(self, design: Design, trial: Trial, origin: dict[str, Any]) -> None:
        self.strategy, self.gain = design.title, self.gain * (trial.gain or 1.0)
        self.kept, self._tuned = Kept(design, origin, self._earlier_gain * self.gain), None
        self._beaten.add(design.digest)
        other = recall(self.problem.key)
        if other and other.design.digest not in self._beaten and other.gain > self.kept.gain:
            self._say(f"another run has kept {other.design.title} meanwhile, which measured faster and stays")
            self.kept = other
        else:
            keep(self.problem.key, self.kept)


def _subject(problem: Problem) -> str:
    """Unlike the store's key, it is the same on every machine and with indices of any width."""
    digest = hashlib.sha256(f"{problem.width} {problem.dtype} {problem.device.partition(':')[0]}".encode())
    for matrix in filter(None, (problem.left, problem.right)):
        for numbers in (matrix.shape, matrix.row_start, matrix.columns):
            digest.update(np.ascontiguousarray(numbers, "<i8").data)
    return digest.hexdigest()


def _today() -> str:
    return datetime.date.today().isoformat()
