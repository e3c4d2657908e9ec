"""Pointing at the pixels of the dashboard's map."""

from collections.abc import Sequence

from support.browser import Browser

Place = tuple[float, float]


class MapView:
    """The map on a measurement's page, whose grid has this many rows and columns."""

    def __init__(self, page: Browser, shape: tuple[int, ...]) -> None:
        self.page, self.rows, self.columns = page, *shape

    def box(self, selector: str) -> dict[str, float]:
        script = "return arguments[0].getBoundingClientRect()"
        return dict(self.page.driver.execute_script(script, self.page.find(selector)))

    def on_screen(self, place: Place) -> dict[str, float]:
        """Goes by the canvas that has the map's colours, so by what the user sees."""
        box = self.box("#stage .picture canvas")
        return {
            "x": box["x"] + (place[0] + 0.5) / self.columns * box["width"],
            "y": box["y"] + (place[1] + 0.5) / self.rows * box["height"],
        }

    def point(self, place: Place) -> None:
        self.page.command("Input.dispatchMouseEvent", type="mouseMoved", **self.on_screen(place))

    def drag(self, *places: Place) -> None:
        """With one place, it is a click."""
        first, *others = map(self.on_screen, places)
        steps = [("mousePressed", first), *(("mouseMoved", at) for at in others)]
        for kind, at in [("mouseMoved", first), *steps, ("mouseReleased", steps[-1][1])]:
            held = (kind, at) in steps
            self.page.command(
                "Input.dispatchMouseEvent",
                type=kind,
                button="left" if held or kind == "mouseReleased" else "none",
                buttons=int(held),
                clickCount=1,
                **at,
            )

    def touch(self, *moments: Sequence[Place]) -> None:
        """Each moment has a place for each finger, on the map as it lies at the start."""
        fingers = [[self.on_screen(place) for place in places] for places in moments]
        for i, points in enumerate([*fingers, []]):
            kind = "touchStart" if i == 0 else "touchMove" if points else "touchEnd"
            self.page.command("Input.dispatchTouchEvent", type=kind, touchPoints=points)

    def wheel(self, place: Place, pixels: float, ctrl: bool = True) -> None:
        self.page.command(
            "Input.dispatchMouseEvent",
            type="mouseWheel",
            deltaX=0,
            deltaY=pixels,
            modifiers=2 * ctrl,
            **self.on_screen(place),
        )

    def zoom(self) -> float:
        return self.box("#stage .picture canvas")["width"] / self.box("#stage .picture")["width"]
