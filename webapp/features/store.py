"""Features on disk. A shard is one .npy file of half-precision regions, [regions of all its images, width]."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

OPEN_SHARDS = 100  # Each holds a file descriptor, of which macOS allows 256.


class Location(NamedTuple):
    """Where one image's regions are."""

    shard: str
    start: int
    regions: int


def write_shard(path: Path, name: str, images: Sequence[np.ndarray]) -> list[Location]:
    regions = np.ascontiguousarray(np.concatenate(images, dtype=np.float16))
    with path.open("wb") as file:
        # np.save reports a full disk without saying that it is one.
        np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(regions))
        file.write(regions.tobytes())
    starts = np.cumsum([0, *map(len, images)]).tolist()
    return [Location(name, start, len(image)) for start, image in zip(starts, images, strict=False)]


class FeatureStore:
    """Reads batches from memory-mapped shards, so that the features need not fit in memory."""

    def __init__(self, locations: Sequence[Location], find_shard: Callable[[str], Path]) -> None:
        self.locations = locations
        paths = {name: find_shard(name) for name in dict.fromkeys(location.shard for location in locations)}
        self._open = lru_cache(OPEN_SHARDS)(lambda name: np.load(paths[name], mmap_mode="r", allow_pickle=False))
        self.width: int = self._open(locations[0].shard).shape[1]

    def __len__(self) -> int:
        return len(self.locations)

    def read(self, indices: Iterable[int]) -> tuple[np.ndarray, np.ndarray]:
        """[batch, regions, width] in half precision, padded with zeros, and each image's number of regions."""
        wanted = [self.locations[index] for index in indices]
        counts = np.array([location.regions for location in wanted])
        batch = np.zeros((len(wanted), counts.max(), self.width), np.float16)
        for row, (shard, start, regions) in zip(batch, wanted, strict=True):
            row[:regions] = self._open(shard)[start : start + regions]
        return batch, counts
