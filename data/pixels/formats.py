"""The endings of picture files. Standard library only: every start lists the data folder."""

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
