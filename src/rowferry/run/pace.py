"""When `follow` loads."""

import time
from dataclasses import dataclass
from datetime import timedelta

DAY_SECONDS = 86_400
LEAST_BILLED_SECONDS = 60  # "Billing for Amazon Redshift Serverless", in AWS's management guide

_AS_SOON_AS_IT_CAN = timedelta(seconds=1)
# The rest of `max_lag` is for the load. Then 15m, 30m, 1h and 2h give 12, 24, 48 and 96 minutes, which coincide.
_SHARE_FOR_WAITING = 0.8
_DIVISORS_OF_A_DAY = [2**a * 3**b * 5**c for a in range(8) for b in range(4) for c in range(3)]  # of 2^7 * 3^3 * 5^2
_EARLY_SECONDS = 0.25  # a sleep may end a little before its time by the wall clock


@dataclass(frozen=True)
class Pace:
    max_lag: timedelta
    is_serverless: bool
    interval: timedelta | None = None  # the user's, which overrides the rest

    @property
    def goes_by_the_clock(self) -> bool:
        return self.is_serverless and self.interval is None

    def period(self, load_seconds: float = 0) -> float:
        """The seconds from the start of one load to that of the next, if a load takes so long."""
        if not self.goes_by_the_clock:
            return (_AS_SOON_AS_IT_CAN if self.interval is None else self.interval).total_seconds()
        max_lag = self.max_lag.total_seconds()
        period: float = max((each for each in _DIVISORS_OF_A_DAY if each <= _SHARE_FOR_WAITING * max_lag), default=1)
        while period > 1 and period + load_seconds > max_lag:
            period /= 2  # which keeps the times that it shares with other configs
        return period

    def next_load_at(self, began: float) -> float:
        """Call it as a load ends. Both times are monotonic, so a wall clock that is set back delays no load."""
        elapsed = time.monotonic() - began
        period = self.period(elapsed)
        if not self.goes_by_the_clock:
            return began + period
        into_period = (time.time() - elapsed + _EARLY_SECONDS) % period - _EARLY_SECONDS
        return began - into_period + period
