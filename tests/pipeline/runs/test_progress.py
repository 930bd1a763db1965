"""What a user sees before a change runs, and while it does."""

import json
import re
import time

import pytest

from lesionforge.data.errors import UserError
from lesionforge.pipeline.runs import progress_page
from lesionforge.pipeline.stages import report
from tests.support import lesionforge


def test_the_page_of_a_finished_run_has_the_curves_and_samples_and_stands_still(finished):
    page = (finished / "progress.html").read_text()
    gan, member = (
        page.split(f"<h3>{name}</h3>")[1].split("</section>")[0]
        for name in ("train GAN", "train first, resample, seed 0")
    )
    assert all(part in gan for part in ("discriminator loss", "generator loss", "data:image/png"))
    assert all(part in member for part in ("training loss", "validation macro AUC", "step 6"))
    assert 'href="report.html"' in page
    assert 'http-equiv="refresh"' not in page


def test_the_page_refreshes_itself_until_the_run_stops(run, monkeypatch):
    seen = []

    def look_and_fail(job, **_):
        while "<div>report" not in (page := (run / "progress.html").read_text()):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        seen.append(page)
        raise UserError("no report today")

    deadline = time.monotonic() + 60
    monkeypatch.setattr(progress_page, "_SECONDS_BETWEEN_UPDATES", 0.1)
    monkeypatch.setattr(report, "write_report", look_and_fail)
    assert lesionforge("--out", run, "--only", "report").status == 2
    assert 'http-equiv="refresh"' in seen[0]
    page = (run / "progress.html").read_text()
    assert "has stopped" in page
    assert 'http-equiv="refresh"' not in page


def test_a_dry_run_fits_a_screen_and_keeps_the_first_cause(run):
    changes = ["--set", "gan.seed=1", "--set", "compare.seeds=0,1,2,3,4"]
    lines = lesionforge("--out", run, *changes, "--dry-run").out.splitlines()
    assert len(lines) <= 22
    assert "  train GAN: gan.seed changed from 0 to 1" in lines
    assert lines[-1].startswith("This takes")


def minutes(run, *settings):
    changes = [part for setting in settings for part in ("--set", setting)]
    said = lesionforge("--out", run, *changes, "--dry-run").out
    return int(re.search(r"about (\d+) min", said)[1])


def test_the_time_of_a_change_comes_from_what_the_run_took(run):
    file = run / "cache/durations.json"
    notes = json.loads(file.read_text())
    notes["report"]["pace"] = 600
    file.write_text(json.dumps(notes))
    assert minutes(run, "decision=most_probable") == 10

    short, long = (minutes(run, f"train.recipe.steps={n}") - 10 for n in (10**6, 2 * 10**6))
    assert long == pytest.approx(2 * short, rel=0.02)


def test_a_network_that_the_run_has_not_trained_is_timed(run):
    third = "train.per_backbone.third={model='test_convnext', weights='random', steps=1000000}"
    assert minutes(run, third, "train.backbones=first,second,third") > 10
