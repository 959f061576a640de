"""Earlier versions of the cascade's store."""

from typing import Any

# Version 1 kept these in the code.
TUNING_1 = {
    "size_penalty": 0.12,
    "max_size_penalty": 0.5,
    "spare_windows": 48,
    "pixels_per_spare": 1.0,
    "angle_thinning": 0.4,
    "regression_floors": [-0.7, -0.4],
    "fewest_regressed": 8,
    "max_offset": 0.4,
    "duplicate_iou": 0.8,
    "regressed_weight": 0.7,
    "voting_iou": 0.4,
    "voting_decay": 2.0,
    "views_floor": -0.3,
    "fewest_viewed": 3,
    "views": [-1.0, 1.04, -0.96, 1.0],
    "views_weight": 0.6,
    "trees_weight": 0.6,
    "support": 0.25,
    "crowding_penalty": 1.0,
    "clear_score": 0.3,
}


def from_version_1(fields: dict[str, Any]) -> None:
    fields["tuning"] = dict(TUNING_1)
    fields["spacing"] = {"size_step": 1.17, "angle_step": 30.0, "overhang": 0.3}
    fields["brightens_crops"] = False
    fields["labels"] = [fields.pop("label")]
    fields["regression"] = fields.pop("moves")
    candidate, certain = fields.pop("bars")
    fields["stage_thresholds"] = {"candidate": candidate, "certain": certain}
    sizes = fields.pop("sizes")
    fields["size_prior"] = sizes and {"mean": sizes[0], "spread": sizes[1]}
    if trees := fields["trees"]:
        fields["trees"] = {"specs": trees.pop("specs"), "boosted": trees}
    # It had a threshold for the best F1, near which half of the boxes are right, and no more.
    threshold = [fields.pop("cutoff")]
    fields["calibration"] = {"thresholds": threshold, "midpoints": threshold, "slope": 4.0}
