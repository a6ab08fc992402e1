"""Ctrl-C, at each point where Python could deliver it."""

import sys
from itertools import count


def assert_all_or_nothing(make, change, state):
    """However `change` is interrupted, the `state` of what `make` gave is the old or the new."""

    def interrupt(frame, event, argument):
        # Python handles a signal as a function starts, or after a native one returns.
        if event in ("call", "c_return") and next(steps) == 0:
            raise KeyboardInterrupt

    change(changed := make())
    expected = state(make()), state(changed)
    for last in count():
        subject, steps = make(), count(-last)
        try:
            sys.setprofile(interrupt)
            change(subject)
            break
        except KeyboardInterrupt:
            assert state(subject) in expected
        finally:
            sys.setprofile(None)
    assert last > 10
