# Thesis §7.2, experiments 3 and 4: normalising parent vectors for rotation and for scale.
OUT := build/invariance
include experiments/common.mk

report:
	@python -m experiments.invariance $(PATCHES) $(OUT)
