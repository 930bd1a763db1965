import shutil

import pytest

from tests.support import lesionforge, read_csv


def samples(run):
    return read_csv(run / "tables/gate_samples.csv").set_index("image_id")


def decide(run, *rows, generator=None):
    generator = generator or samples(run)["generator"].iloc[0]
    file = run.parent / "decisions.csv"
    file.write_text(
        "generator,scope,name,decision\n" + "".join(f"{generator},{row}\n" for row in rows)
    )
    return lesionforge("review", run, "--apply", file)


def test_decisions_override_the_gate_and_rerun_only_what_used_the_samples(run):
    rejected = samples(run).query("not kept and label == 'drawn_mole'").index[:15]
    rows = [f"sample,{name},keep" for name in rejected]
    assert decide(run, *rows, "class,drawn_red,reject").status == 0
    assert samples(run)["kept"][rejected].all()
    assert not samples(run).query("label == 'drawn_red'")["kept"].any()
    assert lesionforge("--out", run).trained == {
        "compare test_resnet, gan, seed 0",
        "compare test_resnet, bank+gan, seed 0",
    }
    assert "In gan and bank+gan, the classes get" in (run / "report.html").read_text()
    assert lesionforge("export", run, run.parent / "out", "--images", "--arm", "gan").status == 0
    sources = read_csv(run.parent / "out/images.csv").groupby("label")["source"].agg(set)
    assert "gan" in sources["drawn_mole"]
    assert sources["drawn_red"] == {"real", "bank"}


def test_decisions_outlast_the_cache_and_a_larger_draw_and_can_be_withdrawn(run):
    rejected = samples(run).query("not kept").index[0]
    decide(run, f"sample,{rejected},keep")
    shutil.rmtree(run / "cache")
    lesionforge("--out", run, "--until", "gate", "--set", "gate.samples=150")
    assert samples(run)["kept"][rejected]
    decide(run, f"sample,{rejected},auto")
    assert not samples(run)["kept"][rejected]


def test_decisions_about_another_generator_are_refused_and_old_ones_kept(run):
    old = samples(run)["generator"].iloc[0]
    decide(run, "class,drawn_red,keep")
    outcome = lesionforge("--out", run, "--until", "gate", "--set", "gan.seed=1")
    assert "another generator's samples are stored" in outcome.out
    refused = decide(run, "class,drawn_red,reject", generator=old)
    assert (refused.status, f"made for the samples of '{old}'" in refused.err) == (2, True)
    assert read_csv(run / f"decisions/{old}.csv")["decision"].tolist() == ["keep"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("sample,gan_0,keep", "no sample 'gan_0'"),
        ("class,drawn_red,maybe", "not 'maybe'"),
        ("class,drawn_mole,reject", "both ways"),
    ],
)
def test_a_faulty_file_changes_nothing(run, row, message):
    assert message in decide(run, "class,drawn_mole,keep", row).err
    assert list((run / "decisions").iterdir()) == []


def test_applying_says_that_it_takes_the_report_down(run):
    outcome = decide(run, f"sample,{samples(run).query('not kept').index[0]},keep")
    assert "The report was taken down" in outcome.out
    assert not (run / "report.html").exists()
