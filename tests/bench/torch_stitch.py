"""flatd's stitch in PyTorch: the same seams, rounds and blend, with the pairs taken in batches."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bench import host
from support.oracle import Array

BATCH = 32


@dataclass
class Stitch:
    maps: Any  # on the card, with NaN for no data
    places: Array  # of their centres, as columns and rows

    def __post_init__(self) -> None:
        self.torch = torch = host.torch()
        self.functions = torch.nn.functional
        self.side = self.maps.shape[-1]
        taps = torch.tensor([1.0, 4, 6, 4, 1], device="cuda") / 16
        binned = self.functions.avg_pool2d(self.maps[:, None], 2)
        padded = self.functions.pad(binned, (2,) * 4, value=np.nan)
        self.blurred = self.functions.conv2d(padded, torch.outer(taps, taps)[None, None])[:, 0]
        self.sloped = torch.stack([self.blurred, *torch.gradient(self.blurred, dim=(2, 1))], 1)

    def cut(self, images: Any, which: Array, corners: Array, size: Array) -> Any:
        """A window of each, at any fraction of a pixel. A shift needs only four slices."""
        whole = np.floor(corners).astype(int)
        windows = self.torch.stack(
            [
                images[k, :, row : row + size[1] + 1, column : column + size[0] + 1]
                for k, (column, row) in zip(which, whole, strict=True)
            ]
        )
        if not np.any(corners - whole):
            return windows[..., :-1, :-1]
        shares = self.torch.tensor(corners - whole, dtype=images.dtype, device="cuda")
        across, down = shares.T[..., None, None, None]
        rows = self.torch.lerp(windows[..., :-1], windows[..., 1:], across)
        return self.torch.lerp(rows[..., :-1, :], rows[..., 1:, :], down)

    def seams(self, images: Any, places: Array, tilts: Array) -> list[tuple[Array, Array, Array]]:
        """For batches of like pairs: their maps, their corners on the part, and their sums."""
        torch, side, found = self.torch, images.shape[-1], []
        scale = self.side / side
        pairs = np.argwhere(np.triu(np.hypot(*(places[:, None] - places).T) < self.side - 4, 1))
        apart = (places[pairs[:, 1]] - places[pairs[:, 0]]) / scale
        kinds = np.unique(np.round(abs(apart) / side * 8), axis=0, return_inverse=True)[1].ravel()
        for kind in range(kinds.max() + 1):
            alike = np.flatnonzero(kinds == kind)
            for batch in np.array_split(alike, -(-len(alike) // BATCH)):
                ends, corners = pairs[batch], np.ceil(np.maximum(apart[batch], 0))
                size = side - 2 - np.ceil(abs(apart[batch])).max(axis=0).astype(int)
                first = self.cut(images, ends[:, 0], corners, size)
                second = self.cut(images, ends[:, 1], corners - apart[batch], size)
                y, x = torch.meshgrid(
                    *(scale * torch.arange(n, device="cuda") for n in size[::-1]), indexing="ij"
                )
                gap = first[:, :1] - second[:, :1]
                plane = torch.stack([torch.ones_like(x), x, y]).expand(len(batch), -1, -1, -1)
                columns = [plane, gap]
                if images.shape[1] > 1:
                    mean_tilts = torch.tensor(
                        tilts[ends].mean(axis=1), dtype=x.dtype, device="cuda"
                    )
                    columns.append(
                        (first[:, 1:] + second[:, 1:]) / (2 * scale) + mean_tilts[..., None, None]
                    )
                values = torch.cat(columns, 1).flatten(2)
                values = torch.where(values.isnan().any(1, keepdim=True), 0, values).double()
                origin = places[ends[:, 0]] + scale * (corners - (side - 1) / 2)
                found.append((ends, origin, values @ values.mT))
        return [(ends, origin, sums.cpu().numpy()) for ends, origin, sums in found]

    def solve(self, images: Any, places: Array, planes: Array) -> tuple[Array, Array]:
        """Every map's plane about its own centre, and its move if the images have slopes."""
        unknowns = images.shape[1] + 2
        size = unknowns * len(places)
        gram, right = np.zeros((size, size)), np.zeros(size)
        for ends, origin, sums in self.seams(images, places, planes[:, 1:]):
            effects = np.zeros((len(ends), 2, unknowns, unknowns + 1))
            effects[..., :3, :3] = np.eye(3)
            effects[..., 1:3, 0] = origin[:, None] - places[ends]
            effects[..., 3:, 4:] = -np.eye(unknowns - 3)
            effects = (effects * [[[1]], [[-1]]]).reshape(len(ends), 2 * unknowns, -1)
            rows = (unknowns * ends[..., None] + np.arange(unknowns)).reshape(len(ends), -1)
            np.add.at(
                gram, (rows[:, :, None], rows[:, None]), effects @ sums @ effects.transpose(0, 2, 1)
            )
            np.add.at(right, rows, -(effects @ sums)[..., 3])
        found = np.zeros(size)
        found[unknowns:] = np.linalg.solve(gram[unknowns:, unknowns:], right[unknowns:])
        by_map = found.reshape(-1, unknowns)
        return by_map[:, :3], by_map[:, 3:] if unknowns > 3 else 0 * places

    def blend(self, places: Array, planes: Array) -> Any:
        torch, side = self.torch, self.side
        corners = places - places.min(axis=0)
        width, height = np.ceil(corners.max(axis=0)).astype(int) + side
        sums, weights = torch.zeros((2, height, width), device="cuda")
        line = torch.arange(side - 1, device="cuda") - (side - 1) / 2
        u = (2 * line / side) ** 2
        weight = (
            (1 - u - u[:, None]).clamp(1e-3) * (1 - u).clamp(1e-3) * (1 - u[:, None]).clamp(1e-3)
        )
        for k, (corner, plane) in enumerate(zip(corners, planes, strict=True)):
            (column, row), rest = np.ceil(corner).astype(int), np.ceil(corner) - corner
            heights = self.cut(self.maps[:, None], np.array([k]), rest[None], np.full(2, side - 1))[
                0, 0
            ]
            heights = (
                heights + (plane[0] + plane[1:] @ rest + plane[1] * line) + plane[2] * line[:, None]
            )
            own = torch.where(heights.isnan(), 0, weight)
            sums[row : row + side - 1, column : column + side - 1].addcmul_(
                own, heights.nan_to_num()
            )
            weights[row : row + side - 1, column : column + side - 1] += own
        return sums / weights

    def run(self, rounds: int) -> tuple[Array, Any]:
        """The refined places, and the map."""
        places = self.places.copy()
        planes, _ = self.solve(self.blurred[:, None], places, np.zeros((len(places), 3)))
        for _ in range(rounds):
            planes, moves = self.solve(self.sloped, places, planes)
            places += moves
        planes, _ = self.solve(self.maps[:, None], places, planes)
        whole = self.blend(places, planes)
        self.torch.cuda.synchronize()
        return places, whole
