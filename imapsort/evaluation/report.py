"""The report of an evaluation, as text, JSON and a table of scores."""

from collections.abc import Iterable, Sequence

import msgspec

from imapsort.domain.options import LearnerOptions
from imapsort.evaluation.account import Outcome
from imapsort.evaluation.metrics import Metrics, Rate, compute_metrics


class Report(msgspec.Struct, frozen=True):
    title: str = msgspec.field(name="trial")
    method: str
    acceptable_loss: float
    overall: Metrics
    # Set if the account learns during the evaluation, when the overall figures understate its final accuracy.
    after_first_quarter: Metrics | None
    last_half: Metrics | None


def build_report(title: str, options: LearnerOptions, outcomes: Sequence[Outcome], *, is_online: bool) -> Report:
    later = [compute_metrics(outcomes[len(outcomes) // divisor :]) if is_online else None for divisor in (4, 2)]
    return Report(title, options.method, options.acceptable_loss, compute_metrics(outcomes), *later)


def format_report(report: Report) -> str:
    sections = {
        "All messages": report.overall,
        "After the first quarter": report.after_first_quarter,
        "Last half": report.last_half,
    }
    blocks = [_format_metrics(heading, metrics) for heading, metrics in sections.items() if metrics]
    return "\n\n".join([f"{report.title}\nMethod: {report.method}. Ranges are 95% confidence intervals.", *blocks])


def format_scores(outcomes: Iterable[Outcome]) -> str:
    """Return `label<TAB>score<TAB>verdict` lines, with unrounded scores."""
    names = ("ham", "spam")
    return "".join(f"{names[item.is_spam]}\t{item.score!r}\t{names[item.is_quarantined]}\n" for item in outcomes)


def _format_metrics(heading: str, metrics: Metrics) -> str:
    precision, recall, f1, roca = (
        "n/a" if value is None else f"{value:.4f}"
        for value in (metrics.precision, metrics.recall, metrics.f1, metrics.one_minus_roca_percent)
    )
    return (
        f"{heading}\n"
        f"  ham lost     {_format_rate(metrics.false_positives)}\n"
        f"  spam caught  {_format_rate(metrics.true_positives)}\n"
        f"  precision {precision}   recall {recall}   F1 {f1}   1-ROCA% {roca}"
    )


def _format_rate(rate: Rate) -> str:
    if rate.share is None:
        return "none to judge"
    return f"{rate.count:,} of {rate.total:,} = {rate.share:.2%}  ({rate.low:.2%} to {rate.high:.2%})"
