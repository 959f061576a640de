"""The families of measurements. The tools need their names before they load any kernel."""

FAMILIES = ("vertical", "horizontal", "diagonal", "grey", "tomography")  # as stores number them
GREY, TOMOGRAPHY = 3, 4

# How many of each §5.2 keeps, in the paper's order.
KEEP = {"grey": 300, "tomography": 112, "horizontal": 4000, "vertical": 4000, "diagonal": 1000}
