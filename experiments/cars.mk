# Thesis §6.2: 24 cars at 52×16, tested on patches cut from other photos.
OUT := build/cars
include experiments/common.mk

CARS := $(DATA)/cars
PYRAMID := tk-pyramid --size 52x16 --scales 3

$(OUT)/car.zarr: $(CARS)/crops-24.txt $(call images,$(CARS)/crops)
	$(PYRAMID) $< -o $@
$(OUT)/other.zarr: $(call images,$(CARS)/backgrounds)
	$(PYRAMID) $(CARS)/backgrounds -o $@
$(OUT)/test-cars.zarr: $(CARS)/test.tsv $(call images,$(CARS)/test)
	tk-crop $< --size 100x40 -o $@
$(OUT)/test-others.zarr: $(CARS)/test.tsv $(call images,$(CARS)/test)
	tk-crop $< --size 100x40 --random 2000 -o $@

TEST = $(call curve,$(1),$(2),$(OUT)/test-cars.zarr,$(OUT)/test-others.zarr,$(3))
$(eval $(call clusters,car,0.5))
$(eval $(call clusters,other,0.8))
$(eval $(call model,thesis,car,other,--keep 1229$(COMMA)1001))
$(eval $(call TEST,mixture,thesis,--method mixture))
$(eval $(call TEST,bernoulli,thesis,--method bernoulli))
$(eval $(call TEST,tk-train,detector))

$(OUT)/detector.zarr: $(CARS)/crops-24.txt $(call images,$(CARS)/crops) $(call images,$(CARS)/backgrounds)
	tk-train $< --background $(CARS)/backgrounds -o $@

report:
	@$(REPORT) $(OUT) roc.png "Cars, from 24 examples" "mixture=100% at 0.5%, on toy cars" bernoulli tk-train
