# What the experiments share. Each sets OUT, its folder of results, before it includes this.
SHELL := bash
.SHELLFLAGS := -o pipefail -ec
.DELETE_ON_ERROR:
.SECONDEXPANSION:
.DEFAULT_GOAL := report
.PHONY: report

COMMA := ,
PATCHES := $(DATA)/patches
REPORT := python -m experiments.report

# Rules depend on image files: a folder's time stamp misses a change to a file in it.
images = $(sort $(wildcard $(1)/*.png $(1)/*.pgm $(1)/*.jpg $(1)/*/*.png))

# The recipe that ignores position: one fine scale, many clusters, and learned weights.
FINE_PYRAMID := --scales 1
FINE_T := 0.4
FINE_PRUNE := --theta 0 --keep 4000,4000 --weights learned

# $(call pyramids,NAME,FOLDER,OPTIONS) makes $(OUT)/NAME.zarr.
define pyramids
$(OUT)/$(1).zarr: $(call images,$(2))
	tk-pyramid $(2) $(3) -o $$@
endef

# $(call clusters,PYRAMIDS,T)
define clusters
$(OUT)/$(1)-clusters.zarr: $(OUT)/$(1).zarr
	tk-cluster $$< -T $(2) -o $$@
endef

# $(call model,NAME,OBJECT PYRAMIDS,BACKGROUND PYRAMIDS,OPTIONS)
define model
$(OUT)/$(1).zarr: $(OUT)/$(2)-clusters.zarr $(OUT)/$(3)-clusters.zarr $(OUT)/$(2).zarr $(OUT)/$(3).zarr
	tk-prune $$(wordlist 1,2,$$^) --pos $$(word 3,$$^) --neg $$(word 4,$$^) $(4) -o $$@
endef

# $(call texture,NAME,OBJECTS,BACKGROUNDS,PYRAMID OPTIONS,OBJECT T,BACKGROUND T,PRUNE OPTIONS)
define texture
$(call pyramids,$(1)-pos,$(2),$(4))
$(call pyramids,$(1)-neg,$(3),$(4))
$(call clusters,$(1)-pos,$(5))
$(call clusters,$(1)-neg,$(6))
$(call model,$(1),$(1)-pos,$(1)-neg,$(7))
endef

# $(call curve,NAME,MODEL,POSITIVES,NEGATIVES,OPTIONS) scores both, for `report` to draw.
# They are folders of images, or files.
define curve
$(OUT)/$(1).pos.tsv: $(OUT)/$(2).zarr $(or $(call images,$(3)),$(3))
	tk-score $$< $(3) $(5) -o $$@
$(OUT)/$(1).neg.tsv: $(OUT)/$(2).zarr $(or $(call images,$(4)),$(4))
	tk-score $$< $(4) $(5) -o $$@
report: $(OUT)/$(1).pos.tsv $(OUT)/$(1).neg.tsv
endef
