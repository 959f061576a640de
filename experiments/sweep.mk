# Thesis §7.3: T, Θ and the window's size, each varied around the thesis's setting.
OUT := build/sweep
include experiments/common.mk

TS := 0.6 0.7 0.8 0.9
THETAS := 0.5 0.7 0.9 0.95
SIZES := 12 16 24

TRAIN = $(call texture,$(1),$(PATCHES)/train-faces,$(PATCHES)/train-background,$(2),$(3),$(3))
TEST = $(call curve,$(1),$(1),$(PATCHES)/test-faces,$(PATCHES)/test-background)
NAMES := $(TS:%=T-%) $(THETAS:%=theta-%) $(SIZES:%=size-%)

# A smaller window has one scale fewer, as §7.3 expects.
$(foreach t,$(TS),$(eval $(call TRAIN,T-$(t),,$(t))))
$(foreach theta,$(THETAS),$(eval $(call model,theta-$(theta),T-0.7-pos,T-0.7-neg,--theta $(theta))))
$(foreach size,$(SIZES),$(eval $(call TRAIN,size-$(size),--size $(size) --scales 3,0.7)))
$(foreach name,$(NAMES),$(eval $(call TEST,$(name))))

report:
	@$(REPORT) $(OUT) T.png "Bernoulli votes by T (Θ 0.8, 32×32)" $(TS:%=T-%)
	@$(REPORT) $(OUT) theta.png "Bernoulli votes by Θ (T 0.7, 32×32)" $(THETAS:%=theta-%)
	@$(REPORT) $(OUT) size.png "Bernoulli votes by window (T 0.7, Θ 0.8, three scales)" $(SIZES:%=size-%)
