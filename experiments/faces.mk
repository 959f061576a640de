# Thesis §6.1: frontal faces, by the thesis's settings and by two recipes of ours.
OUT := build/faces
include experiments/common.mk

TRAIN = $(call texture,$(1),$(PATCHES)/train-faces,$(PATCHES)/train-background,$(2),$(3),$(4),$(5))
TEST = $(call curve,$(1),$(2),$(PATCHES)/test-faces,$(PATCHES)/test-background,$(3))

$(eval $(call TRAIN,thesis,,0.7,0.8))
$(eval $(call TRAIN,fine,$(FINE_PYRAMID),$(FINE_T),$(FINE_T),$(FINE_PRUNE)))
$(eval $(call model,grid,fine-pos,fine-neg,$(FINE_PRUNE) --grid 4))
$(eval $(call TEST,mixture,thesis,--method mixture))
$(eval $(call TEST,bernoulli,thesis,--method bernoulli))
$(eval $(call TEST,learned,fine))
$(eval $(call TEST,learned-grid,grid))

count = $$(tk-info $(OUT)/thesis-$(1)-clusters.zarr | awk '$$2 == "clusters/populations" { print $$3 }')

$(OUT)/%-roc.png: $(OUT)/%.pos.tsv $(OUT)/%.neg.tsv
	tk-roc $^ --plot $@ -o $(OUT)/$*-roc.tsv

report: $(OUT)/mixture-roc.png $(OUT)/bernoulli-roc.png
	@echo "face clusters: $(call count,pos) (thesis: 351615)"
	@echo "background clusters: $(call count,neg) (thesis: 155222)"
	@$(REPORT) $(OUT) roc.png "Frontal faces" "mixture=90% at 1.2%, on its own photos" \
		"bernoulli=slightly behind the mixture" learned learned-grid
