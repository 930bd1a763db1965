"""A small model's networks in ONNX Runtime, which starts and runs far faster than torch."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from lesionforge.data.pixels.selection import Selection
from lesionforge.data.progress import OnDone
from lesionforge.ensemble.flags import FLAGS, Flags
from lesionforge.ensemble.metrics import Floats


class Runtime:
    """Runs the graph of `write_runtime`."""

    def __init__(self, path: Path, threads: int) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # one image on each core is faster than sharing out one
        # From bytes, so that the graph can name no other file.
        self._session = onnxruntime.InferenceSession(
            path.read_bytes(), options, ["CPUExecutionProvider"]
        )
        self._threads = threads

    def __call__(self, images: Selection, on_done: OnDone) -> tuple[Floats, Floats, Flags]:
        def look(image: Selection) -> Any:
            return self._session.run(None, {"pixels": image.pixels()})

        with ThreadPoolExecutor(self._threads) as pool:
            outputs, strangeness, faults = zip(*pool.map(look, images.chunks(1)), strict=True)
        on_done(len(images))
        return (
            np.concatenate(outputs, axis=1).astype(float),
            np.concatenate(strangeness).astype(float),
            np.array(FLAGS)[np.concatenate(faults)],
        )
