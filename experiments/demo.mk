# From scikit-image's sample data to a face detector, its scores, and pictures; and to a defect.
OUT := build/demo
include experiments/common.mk

$(OUT)/data/astronaut.png: experiments/demo_data.py
	python $< $(OUT)/data

$(OUT)/face.zarr: $(OUT)/data/astronaut.png
	tk-train $(OUT)/data/train-faces --background $(OUT)/data/scenes --label face -o $@

$(OUT)/%.tsv: $(OUT)/face.zarr
	tk-score $< $(OUT)/data/test-$* -o $@

$(OUT)/figures.txt: $(OUT)/faces.tsv $(OUT)/others.tsv
	tk-roc $^ --plot $(OUT)/roc.png -o $@

$(OUT)/found.txt: $(OUT)/face.zarr
	tk-scan $< $(OUT)/data/astronaut.png --min-size 50 -o $@

$(OUT)/astronaut.png: $(OUT)/found.txt
	tk-show $< -o $@

$(OUT)/evidence.png: $(OUT)/face.zarr
	tk-show $< $(OUT)/data/test-faces -o $@

# The steerable pyramid alone, which needs no download.
$(OUT)/wall.zarr: $(OUT)/data/astronaut.png
	tk-normal $(OUT)/data/good-wall --no-learned -o $@

$(OUT)/defects.txt: $(OUT)/wall.zarr
	tk-scan $< $(OUT)/data/test-wall -o $@

$(OUT)/heat.png: $(OUT)/wall.zarr
	tk-show $< $(OUT)/data/test-wall -o $@

report: $(OUT)/figures.txt $(OUT)/astronaut.png $(OUT)/evidence.png $(OUT)/defects.txt $(OUT)/heat.png
	@head -2 $(OUT)/figures.txt
	@cat $(OUT)/found.txt
	@echo "See astronaut.png, roc.png and evidence.png in $(OUT)."
	@cat $(OUT)/defects.txt
	@echo "See heat.png there for the crack in the wall."
