"""Loading, training and saving an account's folder classifier."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from imapsort.config.accounts import normalize_name
from imapsort.domain.filing import FolderLabel
from imapsort.domain.folders import INBOX
from imapsort.parallel import compute_in_background
from imapsort.sync.session import AccountSession

# An account without sort folders never imports the classifier.
lazy from imapsort.classifier.filing.folders import FolderClassifier, MessageLoader

# An online learner is dominated by recent mail, so older examples add little but training time.
MAX_INBOX_EXAMPLES = 2_000
MAX_EXAMPLES_PER_FOLDER = 1_000
MAX_SORT_FOLDER_EXAMPLES = 20_000
_EVICTION_HEADROOM = 1.25  # Eviction needs a refit, so a class may exceed its quota by this factor first.


def get_folder_quota(sort_folder_count: int) -> int:
    return min(MAX_EXAMPLES_PER_FOLDER, MAX_SORT_FOLDER_EXAMPLES // max(1, sort_folder_count))


def create_folder_classifier(session: AccountSession) -> FolderClassifier:
    """Return an untrained classifier. A missing folder keeps its class, so that its mail is not filed elsewhere."""
    names = {normalize_name(name): name for name in session.filing.get_sort_folders()}
    presets = {
        preset: names[normalize_name(folder)]
        for preset, folder in session.account.folder_presets.items()
        if normalize_name(folder) in names
    }
    return FolderClassifier(names.values(), presets)


def load_folder_classifier(session: AccountSession) -> FolderClassifier:
    """Return a classifier that has learned the current labels. The caller holds a write transaction."""
    store, cache = session.filing, session.model_cache
    changes = store.list_label_changes()
    classifier, untrained = cache.folder_classifier, create_folder_classifier(session)
    if (
        classifier is None
        or classifier.signature != untrained.signature
        or cache.folder_revision != store.get_model_revision()
    ):
        classifier = untrained.restore(store.load_model())
    cache.folder_classifier = None  # If training fails, the cache must not hold a partly trained classifier.
    if classifier is None:
        classifier = untrained
        classifier.fit(store.list_labels(), store.load_messages)
        store.save_model(classifier.serialize())
    elif changes:
        classifier.learn(changes, store.list_labels, store.load_messages)
        store.save_model(classifier.serialize())
    # If the transaction is rolled back, the stored revision differs from this one, which invalidates the cache.
    cache.folder_classifier, cache.folder_revision = classifier, store.get_model_revision()
    return classifier


@contextmanager
def fit_folder_classifier_in_background(session: AccountSession) -> Iterator[None]:
    """If there is no stored classifier, fit one in another process. The block must not change any folder label."""
    store = session.filing
    if not session.account.sort_folders or store.get_model_revision():
        yield
        return
    labels = store.list_labels()
    fit = partial(_fit_and_serialize, create_folder_classifier(session), labels, store.prefetch_messages(labels))
    with compute_in_background(fit, len(labels)) as receive_model:
        yield
        serialized = receive_model()
    with session.transaction():
        store.save_model(serialized)


def _fit_and_serialize(
    classifier: FolderClassifier, labels: Mapping[int, FolderLabel], load_messages: MessageLoader
) -> bytes:
    classifier.fit(labels, load_messages)
    return classifier.serialize()


def train_folder_classifier(session: AccountSession) -> None:
    """Learn the user's moves, and the mail that has been confirmed as ham since the last call."""
    if not session.account.sort_folders:
        return
    with session.transaction():
        # Every new ham label changes the spam model, so its revision shows whether the search is needed.
        spam_revision = session.training.get_model_revision()
        if session.state.read().filing_labelled_revision != spam_revision:
            label_folder_content(session)
            session.state.update(filing_labelled_revision=spam_revision)
        if session.filing.list_label_changes():
            load_folder_classifier(session)


def label_folder_content(session: AccountSession) -> None:
    store = session.filing
    store.label_new_content()
    folder_quota = get_folder_quota(len(store.get_sort_folders()))
    counts = store.count_examples()
    quotas = {name: MAX_INBOX_EXAMPLES if name == INBOX else folder_quota for name in counts}
    if any(count > _EVICTION_HEADROOM * quotas[name] for name, count in counts.items()):
        for name, quota in quotas.items():
            store.evict_examples(name, quota)
        store.delete_model()  # The oldest examples made the largest updates, so subtracting them would harm it.
