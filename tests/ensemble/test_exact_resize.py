import numpy as np
import onnxruntime
import pytest
import torch

from lesionforge.data.pixels.selection import Selection
from lesionforge.ensemble.exact_resize import ExactResize
from lesionforge.nets.batches import load_resized


@pytest.mark.parametrize(
    ("stored", "size"), [(224, 96), (224, 126), (224, 192), (224, 256), (1024, 16), (16, 224)]
)
def test_it_gives_the_pixels_that_members_see(stored, size):
    pixels = np.random.default_rng(0).integers(0, 256, (2, stored, stored, 3), np.uint8)
    resized = ExactResize(stored, size)(torch.from_numpy(pixels).permute(0, 3, 1, 2).float())
    assert torch.equal(resized, load_resized(Selection.of(pixels), size).float())


def test_so_does_its_onnx_form():
    pixels = np.random.default_rng(0).integers(0, 256, (2, 224, 224, 3), np.uint8)
    images = torch.from_numpy(pixels).permute(0, 3, 1, 2).float().contiguous()
    program = torch.onnx.export(ExactResize(224, 96).eval(), (images,), verbose=False)
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString())
    (resized,) = session.run(None, {"images": images.numpy()})
    assert np.array_equal(resized, load_resized(Selection.of(pixels), 96).numpy())
