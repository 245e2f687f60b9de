"""The learner options of an account, and their validation."""

import math
from enum import StrEnum
lazy from difflib import get_close_matches

import msgspec


class Method(StrEnum):
    """The values are used in config files and on the command line."""

    SVM = "svm"
    MULTINOMIAL_TF = "multinomial-tf"
    MULTINOMIAL_BOOLEAN = "multinomial-boolean"
    BERNOULLI = "bernoulli"
    GAUSSIAN = "gaussian"
    FLEXIBLE = "flexible"
    GRAHAM = "graham"
    SUBJECT_BODY = "subject-body"
    LOGISTIC = "logistic"


DEFAULT_METHOD = Method.SVM.value
CLASSIC_METHODS = tuple(method.value for method in Method if method is not Method.SVM)


class InvalidOptionError(ValueError):
    def __init__(self, option_name: str, message: str) -> None:
        super().__init__(message)
        self.option_name = option_name


class LearnerOptions(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The field names are config keys."""

    method: str = DEFAULT_METHOD
    acceptable_loss: float = 0.001  # The target false positive rate.

    # The remaining options apply to the classic methods only.
    ngrams: int = 1  # The maximum length of word n-grams.
    char_ngrams: int = 0  # The exact length of character n-grams, or 0 for none.
    stop_words: str | tuple[str, ...] = ()  # "english", or a list of words.
    lemmas: str = ""  # A language code.
    top_tokens: int = 0  # The vocabulary size, selected by mutual information with the class. 0 selects all tokens.
    cost_ratio: float | None = None  # The cost of a false positive in false negatives. None: the method's default.
    subject_weight: float = 0.5

    def __post_init__(self) -> None:
        self._validate_method()
        self._validate_ranges()
        self._validate_applicability()

    def _validate_method(self) -> None:
        if self.method not in Method:
            names = [method.value for method in Method]
            hint = "".join(f" Did you mean {name!r}?" for name in get_close_matches(self.method.lower(), names, 1))
            raise InvalidOptionError(
                "method", f"There is no learning method called {self.method!r}.{hint} Choose from: {', '.join(names)}"
            )

    def _validate_ranges(self) -> None:
        constraints = {
            "acceptable_loss": (0 < self.acceptable_loss < 1, "a share between 0 and 1, such as 0.001 for 0.1%"),
            "ngrams": (
                (0 if self.char_ngrams else 1) <= self.ngrams <= 5,
                "from 1 to 5, or 0 to use char_ngrams alone",
            ),
            "char_ngrams": (0 <= self.char_ngrams <= 8, "from 1 to 8, or 0 for none"),
            "stop_words": (
                self.stop_words == "english" or not isinstance(self.stop_words, str),
                '"english" or a list of words',
            ),
            "top_tokens": (self.top_tokens >= 0, "a number of tokens, or 0 for all"),
            "cost_ratio": (self.cost_ratio is None or 0 < self.cost_ratio < math.inf, "a number above 0, such as 9"),
            "subject_weight": (0 <= self.subject_weight <= 1, "from 0 to 1"),
        }
        for name, (is_valid, expected) in constraints.items():
            if not is_valid:
                raise InvalidOptionError(name, f"{name} must be {expected}, not {getattr(self, name)!r}")

    def _validate_applicability(self) -> None:
        """Reject options that the selected method would ignore."""
        defaults = zip(self.__struct_fields__, self.__struct_defaults__, strict=True)
        changed_names = [name for name, default in defaults if getattr(self, name) != default]
        if "subject_weight" in changed_names and self.method != Method.SUBJECT_BODY:
            raise InvalidOptionError("subject_weight", 'subject_weight needs method = "subject-body"')
        classic_names = [name for name in changed_names if name not in ("method", "acceptable_loss")]
        if classic_names and self.method == DEFAULT_METHOD:
            raise InvalidOptionError(
                classic_names[0], f"{classic_names[0]} needs one of the classic methods: {', '.join(CLASSIC_METHODS)}"
            )
