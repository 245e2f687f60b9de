"""Applies an account's label changes to its stored model."""

from imapsort.sync.session import AccountSession
lazy from imapsort.classifier.training import train_classifier


def update_model(session: AccountSession, *, force_refit: bool = False) -> None:
    """Idempotent and safe to interrupt: the model and its learned labels are saved in one transaction."""
    models = session.models
    if models.is_saved and not session.training.list_pending_ids():
        return
    classifier = models.load_classifier()
    models.clear_cache()  # Training mutates the classifier. After a failure, the next pass loads the saved one.
    with session.transaction():
        train_classifier(classifier, session.training, force_refit=force_refit)
        session.training.delete_corrupt_messages()
        models.save_classifier(classifier)
        session.state.update(**classifier.readiness._asdict())
