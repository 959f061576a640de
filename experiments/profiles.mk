# Thesis §6.1.3: train on frontal faces, and test on the profiles of other people.
OUT := build/profiles
include experiments/common.mk

FRONTAL := $(PATCHES)/pose-train-frontal
BACKGROUND := $(PATCHES)/train-background
TRAIN = $(call texture,$(1),$(FRONTAL),$(BACKGROUND),$(2),$(3),$(4),$(5))
TEST = $(call curve,$(1),$(2),$(PATCHES)/pose-test-profile,$(PATCHES)/test-background,$(3))

$(eval $(call TRAIN,thesis,,0.7,0.8))
$(eval $(call TRAIN,fine,$(FINE_PYRAMID),$(FINE_T),$(FINE_T),$(FINE_PRUNE)))
$(eval $(call TRAIN,raw,$(FINE_PYRAMID) --contrast none,0.35,0.35,$(FINE_PRUNE)))
$(eval $(call TEST,mixture,thesis,--method mixture))
$(eval $(call TEST,bernoulli,thesis,--method bernoulli))
$(eval $(call TEST,learned,fine))
$(eval $(call TEST,learned-unequalised,raw))

report:
	@$(REPORT) $(OUT) roc.png "Profiles, by models of frontal faces" \
		"mixture=80% at 5%, on its own photos" "bernoulli=much worse than the mixture" \
		learned learned-unequalised
