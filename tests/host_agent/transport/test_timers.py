from mrclab.host_agent.transport.timers import NEVER, Timer, TimerTable


def test_arming_only_brings_a_timer_forward():
    timers = TimerTable()
    for at in 5.0, 3.0, 4.0:
        timers.arm(Timer.RETRY, at)
    assert timers.next_due == 3.0


def test_resetting_one_timer_uncovers_the_next():
    timers = TimerTable()
    timers.arm(Timer.RETRY, 2.0)
    timers.arm(Timer.LOSS, 1.0)
    timers.reset(Timer.LOSS, 3.0)
    assert timers.next_due == 2.0
    timers.reset(Timer.RETRY)
    assert timers.next_due == 3.0


def test_a_timer_expires_once_and_not_before_its_time():
    timers = TimerTable()
    timers.arm(Timer.EV_PROBE, 1.0)
    assert [timers.expire(Timer.EV_PROBE, now) for now in (0.9, 1.0, 1.1)] == [False, True, False]
    assert timers.next_due == NEVER
