"""The names that columns usually have."""

IMAGE_NAMES = (
    *("image_id", "imageid", "image", "isic_id", "image_name", "img_id", "img", "filename"),
    *("file_name", "file", "path", "image_path", "filepath", "photo", "picture", "id"),
)
LABEL_NAMES = (
    *("label", "labels", "class", "class_name", "category", "target", "dx", "diagnosis"),
    *("diagnostic", "diagnose", "diagnostico", "diagnosi", "benign_malignant", "malignant"),
)
_NUMBER_ENDINGS = ("_id", "id", "", "_no", "_nr", "_num", "_number", "_code")
PATIENT_NAMES = (
    *(word + end for word in ("patient", "subject") for end in (*_NUMBER_ENDINGS, "_name")),
    "mrn",
)
LESION_NAMES = (
    *(word + end for word in ("lesion", "case") for end in _NUMBER_ENDINGS),
    *("group_id", "group", "parent"),
)
SPLIT_NAMES = ("split",)
KNOWN_NAMES = {*IMAGE_NAMES, *LABEL_NAMES, *PATIENT_NAMES, *LESION_NAMES, *SPLIT_NAMES}
FACT_WORDS = {
    *("age", "sex", "gender", "site", "localization", "location", "date", "weight"),
    *("notes", "comment", "source", "method", "confirm", "by"),
}
