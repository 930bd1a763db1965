"""A DICOM file's picture and its patient's id. No other field of its header leaves this module."""

import io
import warnings
from typing import BinaryIO

import numpy as np
from PIL import Image

from lesionforge.data.pixels.colours import bits_for
from lesionforge.data.pixels.formats import UnreadableImageError, require_size

# pydicom quotes the values that it finds odd, and those may be a patient's.
warnings.filterwarnings("ignore", module="pydicom")


def dicom_picture(file: BinaryIO) -> Image.Image:
    """Its first frame."""
    import pydicom  # few data sets need this import
    from pydicom.pixels import apply_color_lut, pixel_array

    try:
        dataset = pydicom.dcmread(file)
        require_size(dataset.Columns, dataset.Rows)
        pixels, kind = pixel_array(dataset, index=0), dataset.PhotometricInterpretation
        if kind == "PALETTE COLOR":
            pixels = apply_color_lut(pixels, dataset)
    except UnreadableImageError:
        raise
    except Exception as error:  # pydicom raises many kinds, and their text may quote the header
        reason = f"a DICOM file without a picture that can be read: {type(error).__name__}"
        raise UnreadableImageError(reason) from None
    pixels = pixels.clip(0, 65535) if pixels.itemsize > 2 else pixels.clip(0)
    pixels = (pixels.astype(np.uint16) >> (bits_for(pixels.max()) - 8)).astype(np.uint8)
    image = Image.fromarray(255 - pixels if kind == "MONOCHROME1" else pixels)
    image.info["icc_profile"] = dataset.get("ICCProfile")
    return image


def patient_id(content: bytes) -> str:
    import pydicom

    try:
        header = pydicom.dcmread(io.BytesIO(content), stop_before_pixels=True)
        return str(header.get("PatientID") or "").strip()
    except Exception:  # the file is listed as unreadable when it is decoded
        return ""
