"""Which picture files are read. Standard library only: every start lists the data folder."""

MAX_PIXELS = 120_000_000
USUAL_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp")
DICOM_SUFFIXES = (".dcm", ".dicom")
RARER_SUFFIXES = (
    *DICOM_SUFFIXES,
    *(".heic", ".heif", ".avif", ".gif", ".jpe", ".jp2", ".j2k", ".ppm", ".pgm", ".pnm"),
)
# Listed as left out, so that they do not vanish. Many raw files would open as their thumbnail.
UNREAD_SUFFIXES = (
    *(".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".raf", ".rw2", ".pef", ".srw", ".raw"),
    *(".jxl", ".psd", ".tga", ".exr", ".pcx", ".nii", ".svs"),
)
IMAGE_SUFFIXES = (*USUAL_SUFFIXES, *RARER_SUFFIXES, *UNREAD_SUFFIXES)


def is_usual(path: str) -> bool:
    return path.lower().endswith(USUAL_SUFFIXES)


class UnreadableImageError(Exception):
    """The message is the reason, fit for `excluded.csv`."""


def require_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise UnreadableImageError(f"larger than {MAX_PIXELS // 10**6} megapixels")
