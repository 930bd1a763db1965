from hypothesis import given, settings
from hypothesis import strategies as st

from lesionforge.pipeline.engine.cache import Cache
from lesionforge.pipeline.engine.tasks import Operation, Task
from lesionforge.pipeline.runs.run import Run
from lesionforge.pipeline.settings.resolve import PATH_KEYS, flatten

VALUES = st.sampled_from(["", "1", "a", "a,b", 1, 2, 0.5, None, [1, 2], [2, 1], {"a": 1}])
DESCRIPTIONS = st.tuples(
    st.integers(1, 2),
    st.dictionaries(st.sampled_from("ab"), VALUES),
    st.dictionaries(st.sampled_from(["x.csv", "y.csv"]), st.sampled_from([b"", b"1", b"2", b"12"])),
)
SEEDED = settings(derandomize=True, deadline=None, database=None)
BESIDE = ("distil", "audit")  # settings of commands that work beside the run


def key(folders, version, options, files):
    folder = folders.mktemp("anywhere")
    for name, content in files.items():
        (folder / name).write_bytes(content)
    task = Task(folder.name, Operation("stages:work", "ingest", version), {"data": folder}, options)
    return Cache(folder / "cache").key(task)


@SEEDED
@given(DESCRIPTIONS)
def test_a_key_ignores_paths_times_and_order(tmp_path_factory, description):
    version, *tables = description
    backwards = [dict(reversed(table.items())) for table in tables]
    assert key(tmp_path_factory, *description) == key(tmp_path_factory, version, *backwards)


@SEEDED
@given(DESCRIPTIONS, DESCRIPTIONS, st.integers(0, 2))
def test_a_key_changes_with_version_settings_or_content(tmp_path_factory, first, other, part):
    second = (*first[:part], other[part], *first[part + 1 :])
    assert (key(tmp_path_factory, *first) == key(tmp_path_factory, *second)) == (first == second)


def test_every_number_and_switch_reaches_a_task_before_the_report(run):
    opened = Run.open(run)
    unreached = set()
    for name, value in flatten(
        opened.config.model_dump(mode="json", exclude={*PATH_KEYS, *BESIDE})
    ):
        if isinstance(value, int | float):
            plan = Run(opened.folder, changed(opened.config, name.split("."), value)).plan()
            if all(opened.cache.entry(task) for task in plan.tasks if task.stage != "report"):
                unreached.add(name)
    assert unreached == {"budget_minutes", "compute.workers", "compute.graphs"}


def changed(config, path, value):
    """Without validation, so that any number will do."""
    inner = value + 16 if isinstance(value, int) else value * 0.9 or 0.1
    inner = not value if isinstance(value, bool) else inner
    if len(path) > 1:
        inner = changed(getattr(config, path[0]), path[1:], value)
    elif path == ["views"]:
        inner = 8
    return config.model_copy(update={path[0]: inner})
