"""Labelled data that a finished model is to be scored on, or adapted to."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from lesionforge.data.errors import UserError
from lesionforge.data.labels.label_map import LabelMap
from lesionforge.data.labels.labelling import find_samples
from lesionforge.data.labels.samples import Samples
from lesionforge.data.pixels.selection import Selection
from lesionforge.data.pixels.store import build_store, open_pool
from lesionforge.data.progress import BeginPhase
from lesionforge.data.sources.download import HAM10000, download
from lesionforge.data.sources.files import DataFiles
from lesionforge.pipeline.commands.paths import AnyPath, data_source, existing_file
from lesionforge.pipeline.engine.console import phase_bar
from lesionforge.pipeline.models.memory import overlap_with
from lesionforge.pipeline.models.model import Model
from lesionforge.pipeline.settings.config import Config
from lesionforge.pipeline.settings.machine import cores
from lesionforge.pipeline.settings.resolve import resolve
from lesionforge.pipeline.stages.outside_sets import NewCases, new_cases


def settings_for(
    model: Model, data: AnyPath, labels: AnyPath | None, out: Path, assignments: Sequence[str]
) -> Config:
    labels_file = "" if labels is None else str(existing_file(labels))
    paths = {"data": str(data_source(data)), "labels_file": labels_file}
    inherited = f"report.mistakes={model.files.mistakes}"
    config = resolve(preset="cpu", assignments=[inherited, *assignments], paths=paths)
    config.refuse_inside_data(out)
    model.files.refuse_inside_data(out)
    return config


@dataclass(frozen=True)
class LabelledData:
    samples: Samples
    scratch: Path
    begin: BeginPhase
    """Shows the progress of any work on these images."""
    _files: DataFiles

    def new_to(self, model: Model, names: LabelMap) -> tuple[NewCases, Selection]:
        """Decodes the images, and leaves out those that the model has seen."""
        store, paths = self.scratch / "images.npy", self.samples.table["path"].tolist()
        on_done = self.begin(len(paths), "reading")
        decoded = build_store(store, paths, self._files.read, model.image_size, cores(), on_done)
        overlap_of = partial(
            overlap_with, model.files, pool=open_pool(store), threads=cores(), begin=self.begin
        )
        new = new_cases(self.samples, decoded, names, overlap_of)
        return new, Selection.of(open_pool(store), new.cases["row"].to_numpy())


@contextmanager
def labelled_data(config: Config, beside: Path) -> Iterator[LabelledData]:
    if config.data == HAM10000:
        download(print)
    if (data := config.data_path) is None or not data.exists():
        raise UserError(f"'{config.data}' does not exist. Check the path.")
    with (
        tempfile.TemporaryDirectory(dir=beside, ignore_cleanup_errors=True) as scratch,
        DataFiles(data) as files,
        phase_bar() as begin,
    ):
        labels_file = Path(config.labels_file) if config.labels_file else None
        samples = find_samples(files, labels_file, config.labels)
        yield LabelledData(samples, Path(scratch), begin, files)
