# Franceschi et al., §5.3: figures 3 and 4, the random control, and the standard split.
OUT := build/cbcl
include experiments/common.mk

CBCL := $(DATA)/cbcl
FACES := $(call images,$(CBCL)/train/face) $(call images,$(CBCL)/test/face)
FAMILIES := grey tomography horizontal vertical diagonal

$(OUT)/non-faces.zarr: $(call images,$(CBCL)/test/non-face)
	tk-crop $(CBCL)/test/non-face -o $@
$(OUT)/resampled.zarr: $(CBCL)/resampled-train.txt $(FACES)
	tk-rank $< -o $@
$(OUT)/standard.zarr: $(call images,$(CBCL)/train/face)
	tk-rank $(CBCL)/train/face -o $@

# $(call select,NAME,RANKING,OPTIONS)
define select
$(OUT)/$(1).zarr: $(OUT)/$(2).zarr
	tk-select $$< $(3) -o $$@
endef
TEST = $(call curve,$(1),$(2),$(CBCL)/resampled-test.txt,$(OUT)/non-faces.zarr,$(3))
STANDARD = $(call curve,$(1),$(2),$(CBCL)/test/face,$(OUT)/non-faces.zarr,$(3))
BY_ALPHA := --method tests --vary alpha
# The paper's M makes no allowance for another source.
PAPER := --spread 0
PAIR := $(PAPER) --families horizontal,vertical --components 72
STEADY := --tau 0.8 --spread 0.6

$(foreach f,$(FAMILIES),$(eval $(call select,$(f),resampled,$(PAPER) --families $(f))))
$(foreach f,$(FAMILIES),$(eval $(call select,random-$(f),resampled,$(PAPER) --families $(f) --random)))
$(foreach f,$(FAMILIES) $(FAMILIES:%=random-%),$(eval $(call TEST,$(f),$(f),$(BY_ALPHA))))

$(eval $(call select,pair,resampled,$(PAIR)))
$(eval $(call TEST,varying-alpha,pair,$(BY_ALPHA)))
$(eval $(call TEST,varying-M,pair,--method tests))
$(eval $(call TEST,mahalanobis-72,pair,--method mahalanobis))

$(eval $(call select,default,resampled))
$(eval $(call select,standard-default,standard))
$(eval $(call select,standard-steady,standard,$(STEADY)))
$(foreach m,tests mahalanobis contrast,$(eval $(call TEST,$(m),default,--method $(m))))
$(foreach m,tests mahalanobis contrast,$(eval $(call STANDARD,standard-$(m),standard-default,--method $(m))))
$(eval $(call STANDARD,standard-recipe,standard-steady))

$(OUT)/figures-1-2.png: $(OUT)/resampled.zarr
	tk-show $< -o $@

report: $(OUT)/figures-1-2.png
	@$(REPORT) $(OUT) figure-3.png "Figure 3: one family at a time, varying α" $(FAMILIES)
	@$(REPORT) $(OUT) control.png "The control: as many measurements, drawn at random" $(FAMILIES:%=random-%)
	@$(REPORT) $(OUT) figure-4.png "Figure 4: horizontal and vertical ranklets" \
		"varying-alpha=EER 8%" varying-M "mahalanobis-72=EER 6%"
	@$(REPORT) $(OUT) default.png "The defaults: all five families" tests mahalanobis contrast
	@$(REPORT) $(OUT) standard.png "The standard split" standard-tests standard-mahalanobis \
		standard-contrast "standard-recipe=EER 11% (Smeraldi 2003)"
	@$(REPORT) --accepted $(OUT) "Accepted at the stored threshold" \
		contrast mahalanobis tests standard-contrast standard-mahalanobis standard-tests
