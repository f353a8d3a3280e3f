"""MPI_THREAD_MULTIPLE: exact pairing. tests/sanitizers/run looks for data races in it."""


def test_ten_thousand_messages_from_four_threads(mpi):
    timeline = mpi.timeline(2, mpi.program("threads"))
    messages, calls = timeline.messages, timeline.mpi

    assert sorted(messages["tag"]) == list(range(10_000))
    assert len(timeline.unmatched()) == 0
    assert (calls["tag"][messages["send"]] == messages["tag"]).all()
    assert (messages["bytes"] == 4 * (1 + messages["tag"] % 16)).all()
    assert set(calls.text("name")[messages["recv"]]) == {"MPI_Testall"}
    assert (calls["thread"][messages["recv"]] != calls["thread"][messages["recv_post"]]).all()
    assert set(calls["thread"]) == {0, 1, 2, 3, 4}
    assert len(timeline.backwards()) == 0
