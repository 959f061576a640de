# Thesis §7.2: faces turned by random angles, found with no retraining.
OUT := build/rotation
include experiments/common.mk

FACES := $(DATA)/faces

$(OUT)/face.zarr: $(call images,$(FACES)/crops) $(call images,$(FACES)/backgrounds)
	tk-train $(FACES)/crops --background $(FACES)/backgrounds -o $@

report: $(OUT)/face.zarr
	@python -m experiments.rotation $< $(FACES)/test.tsv $(OUT)/precision.png
