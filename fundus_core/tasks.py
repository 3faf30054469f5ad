"""The structures that can be segmented, and the tasks that group them."""

LESIONS = ("microaneurysms", "haemorrhages", "hard_exudates", "soft_exudates")
STRUCTURES = ("vessels", *LESIONS, "optic_disc")
SEGMENTATION_TASKS: dict[str, tuple[str, ...]] = {"lesions": LESIONS} | {name: (name,) for name in STRUCTURES}
CLASSIFICATION = "classification"
