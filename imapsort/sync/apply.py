"""The apply step: write a plan to the database in one transaction."""

from msgspec.structs import replace

from imapsort.domain.decisions import Rule
from imapsort.policy.plan import MessageUpdate
from imapsort.sync.arrivals import stage_imported_arrivals
from imapsort.sync.filing_moves import record_folder_moves
from imapsort.sync.planning import PassPlan
from imapsort.sync.predictions import predict_records
from imapsort.sync.session import AccountSession
from imapsort.sync.staging import stage_implausible_corrections


def apply_plan(session: AccountSession, plan: PassPlan) -> None:
    if not (plan.checkpoints or plan.changes.updates):
        return
    with session.transaction():
        for checkpoint in plan.checkpoints:
            session.folders.save_folder(checkpoint)
        for folder, uids in plan.expunged_uids.items():
            session.folders.delete_locations(folder, uids)
        if plan.saw_other_machine:
            session.state.update(other_machine_seen_at=plan.created_at)

        saved_updates = []
        for update in plan.changes.updates:
            message_id = session.messages.save(update.record)
            for event_type in update.event_types:
                session.events.add(plan.created_at, message_id, event_type)
            if update.finished_intent:
                session.intents.delete(message_id)
            saved_updates.append(update._replace(record=replace(update.record, id=message_id)))
        session.folders.save_locations({update.record.id: update.locations for update in saved_updates})
        saved_updates = _score_handled_messages(session, saved_updates)
        stage_implausible_corrections(session, saved_updates, plan.created_at)
        record_folder_moves(session, saved_updates, plan.scans, plan.created_at)
        stage_imported_arrivals(session, saved_updates, plan.imported_uids, plan.created_at)
        session.senders.index_messages()


def _score_handled_messages(session: AccountSession, updates: list[MessageUpdate]) -> list[MessageUpdate]:
    """Mail that the user opened before the pass is not moved, but its log entry gets a score like any other."""
    handled = [
        record
        for previous, record, *_ in updates
        if record.decision and record.decision.rule is Rule.HANDLED and record.decision != previous.decision
    ]
    predictions = predict_records(session, handled)
    for index, update in enumerate(updates):
        record = update.record
        if record.decision and (prediction := predictions.get(record.id)):
            decision = replace(record.decision, score=prediction.score, threshold=prediction.threshold)
            updates[index] = update._replace(record=replace(record, decision=decision))
            session.save(updates[index].record)
    return updates
