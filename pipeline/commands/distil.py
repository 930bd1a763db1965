"""`lesionforge distil`: one small network in place of a run's ensemble, as an export."""

from collections.abc import Sequence

from lesionforge.pipeline.commands.export_model import export_model
from lesionforge.pipeline.commands.output_folders import require_free
from lesionforge.pipeline.commands.paths import AnyPath, as_path
from lesionforge.pipeline.engine.storage import read_json
from lesionforge.pipeline.plan.student_plan import StudentPlan
from lesionforge.pipeline.runs.finding import model_in
from lesionforge.pipeline.runs.side_work import done_beside, open_with_changes, require_done


def distil(
    run_folder: AnyPath, out: AnyPath, assignments: Sequence[str] = (), scheduler: str | None = None
) -> str:
    """Returns how the student compares, and what was written."""
    run = open_with_changes(as_path(run_folder), assignments, ["distil"])
    run.config.refuse_inside_data(as_path(out))
    require_free(as_path(out))
    plan = run.plan()
    require_done(run, plan.results.ensemble)
    student = StudentPlan(plan)
    with done_beside(run, [student.model], scheduler):
        lines = read_json(run.cache.path(student.comparison["comparison.json"]))
        files = model_in(run.cache.path(student.model["model.json"]).parent, run)
        return "\n".join([*lines, export_model(files, out, runtime=True)])
