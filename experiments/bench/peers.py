"""OpenCV's cascades and dlib, each at its best fair settings. It imports nothing of texkit's.

As a script, it is the Haar program that a user would write: python peers.py FOLDER
"""

import sys
from pathlib import Path

import cv2
import numpy as np

HAAR = str(Path(cv2.data.haarcascades, "haarcascade_frontalface_alt2.xml"))
HEAD = 1.2  # the cascades frame a face; the true boxes, a head
SMALLEST = 24  # which makes 28.8 pixels, where texkit's scan starts too


def cascade(classifier: cv2.CascadeClassifier, image: np.ndarray) -> list[tuple]:
    """(x, y, w, h, score), scored by the number of neighbours."""
    boxes, counts = classifier.detectMultiScale2(image, 1.1, 1, minSize=(SMALLEST, SMALLEST))
    grow = (HEAD - 1) / 2
    return [
        (x - grow * w, y - grow * h, HEAD * w, HEAD * h, float(n))
        for (x, y, w, h), n in zip(boxes, counts, strict=True)
    ]


def yunet(path: str, images: list[np.ndarray]) -> list:
    detector, found = cv2.FaceDetectorYN.create(path, "", (320, 320)), []
    for image in images:
        detector.setInputSize(image.shape[1::-1])
        found.append(detector.detect(image)[1])
    return found


def train_dlib(images: list[np.ndarray], boxes: list[list[tuple]], cost: float, window: int):
    """`window` is the area of its template, in pixels."""
    import dlib

    options = dlib.simple_object_detector_training_options()
    options.C, options.detection_window_size = cost, window
    options.add_left_right_image_flips, options.num_threads = True, cv2.getNumberOfCPUs()
    aspect = np.mean([w / h for own in boxes for _, _, w, h in own])

    def rectangle(x: float, y: float, w: float, h: float):
        # dlib has one shape of box, and refuses others: give it that shape, at the same area.
        half = np.sqrt(w * h * np.array([aspect, 1 / aspect])) / 2
        centre = np.array([x + w / 2, y + h / 2])
        return dlib.rectangle(
            *np.rint([*(centre - half), *(centre + half - 1)]).astype(int).tolist()
        )

    return dlib.train_simple_object_detector(
        images, [[rectangle(*b) for b in own] for own in boxes], options
    )


def load_dlib(path: str):
    import dlib

    return dlib.fhog_object_detector(path)


def run_dlib(detector, image: np.ndarray, zoom: float) -> list[tuple]:
    """`zoom` brings the smallest objects up to dlib's window."""
    found, scores, _ = detector.run(cv2.resize(image, None, fx=zoom, fy=zoom), 0, -1)
    return [
        (*np.divide([r.left(), r.top(), r.width(), r.height()], zoom), s)
        for r, s in zip(found, scores, strict=True)
    ]


if __name__ == "__main__":
    haar = cv2.CascadeClassifier(HAAR)
    for path in sorted(Path(sys.argv[1]).iterdir()):
        for box in cascade(haar, cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)):
            print(path, *box, sep="\t")
