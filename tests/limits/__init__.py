"""Input that is too large, too deep or damaged, through every reader and interface."""

import os

# How many times more examples to try than CI does.
EFFORT = int(os.environ.get("CAPTIONLAB_FUZZ_EFFORT", "1"))
