"""`lesionforge export --paper`: a run's tables, figures and methods, ready for a manuscript."""

import pandas as pd

from lesionforge.data.errors import UserError
from lesionforge.data.labels.tables import write_for_users
from lesionforge.pipeline.commands.output_folders import new_folder
from lesionforge.pipeline.commands.paths import AnyPath, as_path
from lesionforge.pipeline.engine.frames import read_frame
from lesionforge.pipeline.engine.jobs import PUBLIC
from lesionforge.pipeline.engine.storage import read_json
from lesionforge.pipeline.models.files import DESCRIPTION
from lesionforge.pipeline.report import latex
from lesionforge.pipeline.report.canvas import Chart, on_sheets, write_pdf
from lesionforge.pipeline.report.methods import Methods
from lesionforge.pipeline.report.page import charts_of
from lesionforge.pipeline.report.paper_tables import paper_tables
from lesionforge.pipeline.report.words import RULE_NAMES
from lesionforge.pipeline.runs.run import Run
from lesionforge.pipeline.runs.side_work import require_done


def export_paper(run_folder: AnyPath, out: AnyPath) -> str:
    """Returns what was written."""
    if (as_path(run_folder) / DESCRIPTION).exists():
        raise UserError("--paper needs the run itself: an exported model holds no report.")
    run = Run.open(as_path(run_folder))
    run.config.refuse_inside_data(as_path(out))
    run.cache.trust_sources()
    plan = run.plan()
    facts = read_json(require_done(run, plan.results.report).folder / PUBLIC / "metrics.json")
    tables = {name: pd.DataFrame(rows) for name, rows in facts["tables"].items()}
    images = read_frame(run.cache.path(plan.data.split["usable.json"]))
    methods = Methods(plan.config, facts, tables, images).paragraph()
    printed = list(paper_tables(tables, RULE_NAMES[facts["decision"]]))
    charts: dict[str, Chart] = {}
    for name, chart in charts_of(tables, facts).items():
        charts |= on_sheets(name, chart)
    with new_folder(as_path(out)) as folder:
        for name in ("tables", "figures"):
            (folder / name).mkdir()
        for table in printed:
            write_for_users(table.numbers, folder / f"tables/{table.name}.csv")
            text = latex.table_float(table.name, table.caption, table.cells)
            (folder / f"tables/{table.name}.tex").write_text(text, "utf-8")
        for name, chart in charts.items():
            write_pdf(chart, folder / f"figures/{name}.pdf")
        texts = {
            "methods.txt": methods + "\n",
            "methods.tex": latex.escaped(methods) + "\n",
            "paper.tex": latex.document([table.name for table in printed], list(charts)),
        }
        for name, text in texts.items():
            (folder / name).write_text(text, "utf-8")
    wrote = f"Wrote {len(printed)} tables, {len(charts)} figures and the methods to {out}."
    return "\n".join([wrote, *(f"From the report: {line}" for line in facts["warnings"])])
