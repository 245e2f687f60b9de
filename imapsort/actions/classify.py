"""Classifies saved messages, on several cores if there are many."""

import os
from collections.abc import Iterable, Sequence
from functools import cache, partial
from itertools import batched, chain
from pathlib import Path

from imapsort.batching import MAX_BATCH_MESSAGES, batch_by_size, estimate_workload
from imapsort.config.accounts import Account
from imapsort.domain.decisions import Decision
from imapsort.errors import ImapsortError
from imapsort.parallel import map_in_processes
from imapsort.parsing.files import SavedMessage, list_message_files, read_files
from imapsort.parsing.message import build_messages, parse_message_tree
from imapsort.sync.models import ModelCache
from imapsort.sync.scoring import decide_messages
from imapsort.sync.session import open_reader
lazy from imapsort.actions.status import get_training_advice

type NamedDecisions = list[tuple[str, Decision]]

_MIN_FILES_FOR_WORKER_READS = 1_000
_MAX_TASK_BYTES = 1_500_000  # Small enough to balance the workers. Each task opens the database.


def require_trained_model(account: Account) -> None:
    """Raise ImapsortError if the model cannot classify yet. Loading it here lets forked workers share it."""
    with open_reader(account, _get_model_cache(account)) as session:
        if not session.classifier.readiness.ready:
            raise ImapsortError("There is too little training to judge by.", get_training_advice(session.state.read()))


def classify_paths(account: Account, paths: Sequence[Path]) -> NamedDecisions:
    required_paths = set(map(str, paths))
    files = [file for path in paths for file in list_message_files(str(path))]
    if len(files) >= _MIN_FILES_FOR_WORKER_READS:
        classify_files = partial(_classify_files, account, required_paths)
        file_batches = batched(files, MAX_BATCH_MESSAGES, strict=False)
        results = map_in_processes(classify_files, file_batches, len(files))
    else:
        # These may be large mboxes, so this process reads them and distributes their messages.
        workload = estimate_workload(map(os.path.getsize, files))
        batches = batch_by_size(read_files(files, required_paths), lambda message: len(message.raw), _MAX_TASK_BYTES)
        results = map_in_processes(partial(classify_messages, account), batches, workload)
    return list(chain.from_iterable(results))


def classify_messages(account: Account, messages: Iterable[SavedMessage]) -> NamedDecisions:
    decisions: NamedDecisions = []
    with open_reader(account, _get_model_cache(account)) as session:
        for batch in batch_by_size(messages, lambda message: len(message.raw)):
            parsed_messages = build_messages([parse_message_tree(message.raw) for message in batch])
            decisions += zip(
                [message.name for message in batch], decide_messages(session, parsed_messages), strict=True
            )
    return decisions


def _classify_files(account: Account, required_paths: set[str], files: Sequence[str]) -> NamedDecisions:
    return classify_messages(account, read_files(files, required_paths))


@cache
def _get_model_cache(account: Account) -> ModelCache:
    """One for each account, so that each process loads a model once."""
    return ModelCache()
