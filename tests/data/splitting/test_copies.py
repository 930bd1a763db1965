import io

import numpy as np
import pandas as pd
import psutil
import pytest
from PIL import Image, ImageDraw, ImageOps

from lesionforge.data.pixels.images import decode
from lesionforge.data.pixels.selection import Selection
from lesionforge.data.sources.drawn import draw_data_set
from lesionforge.data.splitting import candidates, picture_workers
from lesionforge.data.splitting.copies import find_copies
from lesionforge.data.splitting.fingerprints import Fingerprints
from lesionforge.data.splitting.groups import join_copies
from tests.data.splitting.photos import BICUBIC, cropped, edited, photo, recoloured, stored
from tests.support import lesions

PHOTOS = [photo(seed) for seed in range(12)]


def copies_in(pool, threads=1, known=0):
    images = Selection.of(pool)
    return find_copies(images, Fingerprints.of(images, threads=threads), threads, known)


def first_copy_of_each(pool):
    rows = pd.Series(range(len(pool)))
    return join_copies(rows, rows, copies_in(pool)).tolist()


CHANGES = {
    "cropped": cropped,
    "cropped square": lambda image: image.crop((30, 0, 210, 180)),
    "recoloured": recoloured,
    "flipped": ImageOps.flip,
    "tilted": lambda image: image.rotate(12),
    "turned in its frame": lambda image: image.rotate(70, BICUBIC),
    "turned in a larger frame": lambda image: image.rotate(140, BICUBIC, expand=True),
    "shrunk": lambda image: image.resize((80, 60)),
    "all at once": edited,
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_changed_photo_is_linked_to_its_original_and_to_no_other(change):
    pool = stored([*PHOTOS, *map(change, PHOTOS[:4])], 224)
    assert first_copy_of_each(pool) == [*range(12), 0, 1, 2, 3]


def test_close_copies_do_not_hide_a_further_one():
    twins = [PHOTOS[0], edited(PHOTOS[0])]
    pool = stored([*twins, *map(recoloured, twins), PHOTOS[1]])
    assert first_copy_of_each(pool) == [0, 0, 0, 0, 4]


def marked(image):
    """With a caption, a ruler and the dark ring of a dermoscope."""
    image = image.copy()
    draw = ImageDraw.Draw(image)
    draw.ellipse((-45, -75, 285, 255), outline="black", width=55)
    draw.text((45, 12), "NORTH CLINIC x20\n2021-04-12 polarised", "white", font_size=14)
    for x in range(40, 200, 6):
        draw.line((x, 170, x, 152 if x % 5 == 0 else 160), "black")
    return image


def test_shared_rulers_rings_and_text_link_nothing_and_hide_no_copy():
    flat = [Image.new("RGB", (240, 180), (150 + 10 * n, 120, 110)) for n in range(4)]
    pool = stored([*map(marked, PHOTOS + flat), *flat, PHOTOS[5]], 224)
    assert first_copy_of_each(pool) == [*range(20), 5]


@pytest.mark.parametrize("size", [16, 32, 64])
def test_round_lesions_that_agree_by_chance_are_not_copies(size):
    assert copies_in(lesions({"drawn_mole": 150, "drawn_red": 100}, size)[0]).empty


def test_the_demo_has_no_copies(tmp_path):
    draw_data_set(tmp_path, {"drawn_mole": 480})
    files = sorted(tmp_path.rglob("*.jpg"))
    pairs = copies_in(np.stack([decode(io.BytesIO(file.read_bytes()), 64) for file in files]))
    lesion = pd.read_csv(tmp_path / "labels.csv")["lesion_id"].to_numpy()
    assert lesion[pairs["first"]].tolist() == lesion[pairs["second"]].tolist()


def test_a_picture_too_small_for_keypoints_is_found_flipped_or_turned_by_quarters():
    pool = stored(PHOTOS, 24)
    pool = np.stack([*pool, pool[0, ::-1], np.rot90(pool[1])])
    assert first_copy_of_each(pool) == [*range(12), 0, 1]


@pytest.mark.parametrize("count", [1, 3])
def test_black_pictures_have_no_copies(count):
    assert copies_in(np.zeros((count, 32, 32, 3), np.uint8)).empty


def test_known_images_are_not_compared_with_each_other():
    pool = stored([PHOTOS[0], cropped(PHOTOS[0]), PHOTOS[1], cropped(PHOTOS[1])])
    assert copies_in(pool, known=3)[["first", "second"]].to_numpy().tolist() == [[2, 3]]


def test_the_threads_change_nothing():
    pool = stored([*PHOTOS, *map(edited, PHOTOS), *map(cropped, PHOTOS)])
    pd.testing.assert_frame_equal(copies_in(pool), copies_in(pool, threads=3))


def test_processes_find_what_threads_do_and_none_is_left(monkeypatch):
    pool = stored([*PHOTOS, *map(edited, PHOTOS), *map(cropped, PHOTOS)])
    expected, before = copies_in(pool), set(psutil.Process().children())
    monkeypatch.setattr(picture_workers, "_PICTURES_A_PROCESS", 1)
    monkeypatch.setattr(picture_workers, "ThreadPoolExecutor", None)
    pd.testing.assert_frame_equal(copies_in(pool, threads=3), expected)
    left = set(psutil.Process().children()) - before
    assert all("resource_tracker" in " ".join(process.cmdline()) for process in left)


def test_real_copies_are_linked_to_their_originals(real_data):
    pairs = pd.read_csv(real_data / "milk10k/copies_of.csv")[:60]
    folders = [real_data / "ham10000", real_data / "milk10k/copies"]
    files = {path.stem: path for folder in folders for path in folder.rglob("*.jpg")}
    names = [*pairs["original"], *pairs["copy"]]
    pool = np.stack([decode(io.BytesIO(files[name].read_bytes()), 224) for name in names])
    first = np.array(first_copy_of_each(pool))
    assert first[:60].tolist() == list(range(60))
    assert (first[60:] == first[:60]).mean() >= 0.95


def test_skipping_keypoints_among_known_images_loses_no_candidate(monkeypatch):
    images = Selection.of(stored([*PHOTOS, *map(cropped, PHOTOS[:2])], 224))
    search = Fingerprints.of(images).keypoints, np.r_[[0] * 12, 12, 13], np.ones(14, bool)
    found = candidates.candidate_pairs(*search)
    monkeypatch.setattr(candidates, "_is_near_another_set", lambda sets: sets >= 0)
    assert found == candidates.candidate_pairs(*search)
    assert {(0, 12), (1, 13)} <= set(found)
