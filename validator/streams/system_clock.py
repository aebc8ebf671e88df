"""The gate's `Clock`, on this machine's time."""

import time


class SystemClock:
    # The gate reads this for every record, so no Python function stands between.
    seconds = staticmethod(time.monotonic)

    def epoch_ms(self) -> int:
        return time.time_ns() // 10**6
