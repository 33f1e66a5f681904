import base64

import numpy as np


def make_regions(number, regions=3, width=8):
    return np.random.default_rng(number).random((regions, width), dtype=np.float32)


def make_row(image_id, features):
    """A line as bottom-up-attention writes it."""
    boxes = np.zeros((len(features), 4), np.float32)
    encoded = [base64.b64encode(array.tobytes()).decode() for array in (boxes, features)]
    return "\t".join([str(image_id), "640", "480", str(len(features)), *encoded]) + "\n"
