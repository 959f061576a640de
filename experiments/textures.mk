# Thesis §3.2.2: naming materials, at distances that training has not seen.
OUT := build/textures
include experiments/common.mk

TRAIN := $(DATA)/textures/train
TEST := $(DATA)/textures/test
MATERIALS := $(notdir $(wildcard $(TRAIN)/*))
ZOOMS := 150 200 260
CHEAP := --filters gaussian --scales 2 --orientations 2 --contrast none

stores = $(foreach m,$(1),$(ZOOMS:%=$(OUT)/$(m)-%.zarr))

$(foreach m,$(MATERIALS),$(eval $(call pyramids,parzen/$(m),$(TRAIN)/$(m),--scales 2)))
$(foreach m,$(MATERIALS),$(foreach z,$(ZOOMS),$(eval $(call pyramids,$(m)-$(z),$(TRAIN)/$(m),$(CHEAP) --size $(z)))))

# One vocabulary for all materials, and for each the weights that tell it from the rest.
$(OUT)/vocabulary.zarr: $(call images,$(TRAIN))
	tk-crop $(TRAIN) --random 400 | tk-pyramid $(CHEAP) | tk-cluster -T 0.6 -o $@
$(OUT)/learned/%.zarr: $(OUT)/vocabulary.zarr $(call stores,$(MATERIALS))
	tk-prune $< $< $(addprefix --pos ,$(call stores,$*)) \
		$(addprefix --neg ,$(call stores,$(filter-out $*,$(MATERIALS)))) \
		--theta 0 --keep 1000 --weights learned --cost 30 -o $@

$(OUT)/parzen.tsv $(OUT)/learned.tsv: $(OUT)/%.tsv: $$(foreach m,$$(MATERIALS),$(OUT)/$$*/$$m.zarr) $(call images,$(TEST))
	tk-score $(addprefix -m ,$(filter %.zarr,$^)) $(TEST) -o $@

.PRECIOUS: $(OUT)/learned/%.zarr
report: $(OUT)/parzen.tsv $(OUT)/learned.tsv
	@python -m experiments.textures $(TRAIN) $(TEST) $^
