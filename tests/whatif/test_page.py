"""The answer on the page."""
from analysis.reports import finished, started
from page.conftest import chromium, view  # noqa: F401


def test_the_page_gives_the_answer_and_keeps_a_name_as_text(build, view):  # noqa: F811
    job = started(1)
    job[0].range("<b>solve</b>", 0, 10)
    timeline = build.merge(finished(job, 20).write("logs"))
    assert view(timeline, "--what-if", "range:<b>solve</b>=2").text(".what-if") == (
        "If range <b>solve</b> ran 2 times as fast, the run would take 15.0 ms instead of 20.0 ms, "
        "which is 25% less.")
    assert "What if" not in view(timeline).text("#summary")
