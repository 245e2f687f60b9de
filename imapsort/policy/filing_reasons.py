"""The sentences that explain why a message is filed or not."""

from imapsort.domain.filing import FolderPrediction, PredictionBasis
from imapsort.domain.folders import INBOX


def format_obstacle(prediction: FolderPrediction, obstacle: str) -> str:
    return f"Not filed in {prediction.folder}, because {obstacle}."


def format_filing(prediction: FolderPrediction) -> str:
    cause = {
        PredictionBasis.MOVE: "you last moved mail from this sender or list there",
        PredictionBasis.PRESET: "it matches the folder's preset",
        PredictionBasis.MODEL: f"it resembles the mail there ({_format_probability(prediction.probability)} sure)",
    }[prediction.basis]
    return f"It belongs in {prediction.folder}, because {cause}."


def format_abstention(prediction: FolderPrediction, precision: float) -> str:
    if prediction.basis is PredictionBasis.MOVE:
        return "Not filed, because you last moved mail from this sender or list out of a sort folder."
    if prediction.folder == INBOX:
        return "Not filed, because it resembles the mail that you keep outside the sort folders."
    if prediction.probability >= precision:
        return f"Not filed in {prediction.folder}, because its sender is new there and too little other mail is known."
    return (
        f"Not filed in {prediction.folder}, because imapsort is only {_format_probability(prediction.probability)} "
        f"sure, and needs {precision * 100:g}%."
    )


def _format_probability(probability: float) -> str:
    """Round down, so that the figure never appears to reach a threshold that it missed."""
    return f"{min(99, int(probability * 100))}%"
