"""Worker processes give the same decisions, in the same order, as one process."""

import pytest

from imapsort import parallel
from imapsort.actions import classify


@pytest.mark.parametrize("min_files_for_worker_reads", [1, 1_000], ids=["workers read", "parent reads"])
def test_parallel_decisions_equal_serial_ones(harness, tmp_path, monkeypatch, min_files_for_worker_reads):
    directory = tmp_path / "saved"
    directory.mkdir()
    for index in range(6):
        (directory / f"{index}.eml").write_bytes(harness.build_spam(f"Offer {index}"))
    expected = classify.classify_paths(harness.account, [directory])
    monkeypatch.setattr(parallel, "_MIN_MESSAGES_PER_PROCESS", {"fork": 1, "spawn": 1})
    monkeypatch.setattr(classify, "MAX_BATCH_MESSAGES", 2)
    monkeypatch.setattr(classify, "_MIN_FILES_FOR_WORKER_READS", min_files_for_worker_reads)
    actual = classify.classify_paths(harness.account, [directory])
    assert [name for name, _ in actual] == [str(directory / f"{index}.eml") for index in range(6)]
    assert [decision.score for _, decision in actual] == pytest.approx([decision.score for _, decision in expected])
