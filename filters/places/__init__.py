"""Places on the Earth: how they are spelt, and whether two of them share a point."""

from .geojson import to_geojson
from .geometry import contains, intersects
from .reading import COORDINATE_NAMES, parse_place, read_place, spelling_of
from .shapes import Bounds, Circle, Figure, Place, PlaceError, bounds_of, swapped

__all__ = [
    "COORDINATE_NAMES",
    "Bounds",
    "Circle",
    "Figure",
    "Place",
    "PlaceError",
    "bounds_of",
    "contains",
    "intersects",
    "parse_place",
    "read_place",
    "spelling_of",
    "swapped",
    "to_geojson",
]
