import io

from PIL import Image

COLOURS = ["red", "green", "blue", "white"]
QUICK = {"width": 16, "mle.epochs": 2, "rl.epochs": 1, "max_words": 8, "training_words": 8}


def draw(colour):
    file = io.BytesIO()
    Image.new("RGB", (48, 32), colour).save(file, "JPEG")
    return file.getvalue()
