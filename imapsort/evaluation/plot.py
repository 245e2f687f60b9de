"""The ROC curve and learning curve of an evaluation. Needs the `plot` extra."""

from collections.abc import Sequence
from itertools import accumulate, batched
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from imapsort.errors import ImapsortError
from imapsort.evaluation.account import Outcome
from imapsort.evaluation.metrics import compute_metrics, sort_scores

WINDOW_COUNT = 20


def draw_curves(outcomes: Sequence[Outcome], title: str, path: Path) -> None:
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    figure.suptitle(title, parse_math=False, wrap=True)
    _draw_roc_curve(figure.add_subplot(1, 2, 1), outcomes)
    _draw_learning_curve(figure.add_subplot(1, 2, 2), outcomes)
    try:
        figure.savefig(path, dpi=120)
    except (OSError, ValueError) as error:
        raise ImapsortError(f"Cannot draw {path}: {error}.", "Name a writable .png, .svg or .pdf file.") from error


def _draw_roc_curve(axes: Axes, outcomes: Sequence[Outcome]) -> None:
    ham, spam = sort_scores(outcomes)
    axes.set(title="ROC curve", xlabel="ham lost (%)", ylabel="spam caught (%)")
    if not (len(ham) and len(spam)):
        return
    false_positive_rates = 100 * np.arange(len(ham)) / len(ham)
    true_positive_rates = 100 * (1 - np.searchsorted(spam, ham[::-1], "right") / len(spam))
    axes.step(false_positive_rates, true_positive_rates, where="post", label="at any one threshold")
    metrics = compute_metrics(outcomes)
    point = 100 * metrics.false_positives.count / len(ham), 100 * metrics.true_positives.count / len(spam)
    axes.plot(*point, "o", clip_on=False, label="as decided")
    # The useful range is below 1%, and the axis must still include zero.
    axes.set_xscale("symlog", linthresh=0.1)
    axes.set_xlim(0, 100)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")


def _draw_learning_curve(axes: Axes, outcomes: Sequence[Outcome]) -> None:
    window_size = max(1, -(-len(outcomes) // WINDOW_COUNT))
    windows = list(batched(outcomes, window_size, strict=False))
    ends = list(accumulate(map(len, windows)))
    metrics = list(map(compute_metrics, windows))
    # None becomes NaN, which leaves a gap in the line.
    true_positive_rates = np.array([item.true_positives.share for item in metrics], float)
    false_positive_rates = np.array([item.false_positives.share for item in metrics], float)
    axes.plot(ends, 100 * (1 - true_positive_rates), ".-", label="spam missed")
    axes.plot(ends, 100 * false_positive_rates, ".-", label="ham lost")
    axes.set(title="Learning curve", xlabel="messages judged", ylabel=f"% in each {window_size:,} messages")
    axes.grid(alpha=0.3)
    axes.legend()
