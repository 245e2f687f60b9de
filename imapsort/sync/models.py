"""Loading, caching and saving an account's spam classifier."""

from imapsort.domain.options import LearnerOptions
from imapsort.domain.predictions import Prediction
from imapsort.storage.training import TrainingStore

# NumPy takes longer to import than `status` takes to run.
lazy from imapsort.classifier.filing.folders import FolderClassifier
lazy from imapsort.classifier.spam import SpamClassifier


class ModelCache:
    """Outlives a session, so that a process that opens an account repeatedly loads its model once."""

    classifier: SpamClassifier | None = None
    revision = ""
    options: LearnerOptions | None = None
    is_saved = False  # False if the stored model is absent or incompatible.
    folder_classifier: FolderClassifier | None = None
    folder_revision = ""

    def release_models(self) -> None:
        """Free the models' memory. They are loaded again when they are next used."""
        self.classifier = self.folder_classifier = None


class ModelRepository:
    def __init__(self, store: TrainingStore, options: LearnerOptions, cache: ModelCache | None = None) -> None:
        self._store = store
        self._options = options
        self._cache = cache or ModelCache()

    def load_classifier(self) -> SpamClassifier:
        """Return the stored classifier, or one fitted to the stored examples if the features or options changed."""
        cache = self._cache
        if cache.classifier is None or self._is_cache_stale():
            revision, data = self._store.load_model()
            classifier = SpamClassifier.load(data, self._options)
            is_saved = classifier is not None
            if classifier is None:
                classifier = SpamClassifier(self._options)
                if data:
                    classifier.fit(self._store.iterate_examples())
            cache.classifier, cache.revision, cache.is_saved = classifier, revision, is_saved
            cache.options = self._options
        return cache.classifier

    @property
    def is_saved(self) -> bool:
        """Whether load_classifier() returns the stored classifier. A revision is loaded only once to find out."""
        if self._is_cache_stale():
            self.load_classifier()
        return self._cache.is_saved

    def _is_cache_stale(self) -> bool:
        return self._cache.options != self._options or self._cache.revision != self._store.get_model_revision()

    def clear_cache(self) -> None:
        self._cache.classifier = None

    def save_classifier(self, classifier: SpamClassifier) -> None:
        """If the transaction is rolled back, the revision differs and load_classifier() discards the cache."""
        self._cache.revision = self._store.save_model(classifier.dump())
        self._cache.classifier, self._cache.is_saved = classifier, True

    def predict_held_out(self) -> dict[int, Prediction]:
        """Return a prediction for each learned example, by id, as if the classifier had not learned it."""
        return self.load_classifier().predict_held_out(self._store.iterate_examples)
