from ..stream import Page

def write_small_page(page: Page) -> bytes | None: ...
def read_small_page(data: bytearray | memoryview, available: int, exactly: bool) -> tuple[Page, int] | None:
    """Returns the page that the `available` bytes of `data` begin with, or are `exactly`, and its size."""
