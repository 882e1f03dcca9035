"""Times and sizes, written as Slurm writes them."""

MB, GB = 2**20, 2**30


def clock(seconds: float) -> str:
    """
    >>> clock(75), clock(90000)
    ('0:01:15', '25:00:00')
    """
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


def size(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return f"{amount / MB:.0f}M" if amount < GB else f"{amount / GB:.1f}G"
