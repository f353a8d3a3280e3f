"""Efficiencies that the clocks' error could make up, on the page."""
from clocks.test_unreached import killed_job


def test_withheld_efficiencies_are_explained(build, view):
    page = view(build.merge(killed_job(280)))
    assert "No efficiency is given" in page.text(".verdict h1")
    assert "%" not in page.text(".tree") + page.text(".tiles")
