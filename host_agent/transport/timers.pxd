cimport cython


cdef class TimerTable:
    cdef double _due[12]
    cdef public double next_due

    cpdef arm(self, int timer, double at)
    @cython.locals(due=double)
    cpdef reset(self, int timer, double at=*)
    cpdef bint expire(self, int timer, double now)


cdef class Timeouts:
    cdef readonly double jitter, frame_time, base_rtt
    cdef readonly object unloaded_rtt
    cdef readonly double path_skew, reordering_window, loss_timeout, sack_interval, probe_timeout
    cdef readonly double max_probe_backoff, crowd_probe_interval, revival_interval
    cdef readonly double penalty_half_life
    cdef readonly int retry_exponent
    cdef readonly double tick, catch_up, trim_gain

    @cython.locals(ticks=long)
    cpdef long timestamp(self, double now)
    cpdef double since(self, long timestamp, double now)
