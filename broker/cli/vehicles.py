"""Made-up vehicles for the demo. Each drives round a loop that leads in and out of one area."""

import math
import random
from collections.abc import Iterator
from typing import NamedTuple

CENTRE = 47.5, -61.7
AREA = "47.5,-61.7 12km"
KM_PER_DEGREE = 111.2
FLEET = 30
SHIFT, BREAK = 100, 20  # seconds; a vehicle sends nothing during its break, so it expires


class Vehicle(NamedTuple):
    """One made-up vehicle, which drives in a circle."""

    name: str
    kind: str
    north: float  # of the area's centre, where the middle of its loop is, in km
    east: float
    radius: float
    lap: float  # the seconds for one round, which are negative if it goes clockwise
    offset: float  # seconds into its shift

    def report(self, time: float) -> bytes:
        angle = 2 * math.pi * (time + self.offset) / self.lap
        north, east = self.north + self.radius * math.sin(angle), self.east + self.radius * math.cos(angle)
        latitude = CENTRE[0] + north / KM_PER_DEGREE
        longitude = CENTRE[1] + east / KM_PER_DEGREE / math.cos(math.radians(latitude))
        heading = (math.copysign(90, self.lap) - 90 - math.degrees(angle)) % 360
        return (
            f'<vehicle uid="{self.name}" kind="{self.kind}" heading="{heading:.0f}">'
            f'<point lat="{latitude:.4f}" lon="{longitude:.4f}"/></vehicle>'
        ).encode()


def fleet() -> list[Vehicle]:
    rng = random.Random(0)
    return [
        Vehicle(
            f"unit-{number}",
            rng.choice(["bus", "taxi", "van"]),
            north=rng.uniform(-8, 8),
            east=rng.uniform(-8, 8),
            radius=rng.uniform(4, 10),
            lap=rng.choice([-1, 1]) * rng.uniform(50, 120),
            offset=rng.uniform(0, SHIFT + BREAK),
        )
        for number in range(1, FLEET + 1)
    ]


def reports(vehicles: list[Vehicle], time: float) -> Iterator[bytes]:
    """Yield the position of each vehicle that is not on its break."""
    return (each.report(time) for each in vehicles if (time + each.offset) % (SHIFT + BREAK) < SHIFT)
