"""Fresh pages cost about as much as scanning what is in them, so the memory of large reads must be reused."""


def reuse_blocks_up_to(size: int) -> None:
    """glibc maps each large block afresh, and unmaps it, until it has once freed a larger one."""
    bytes(size)
