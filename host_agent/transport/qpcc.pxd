cimport cython

from mrclab.host_agent.transport.nic cimport Nic, Port
from mrclab.host_agent.transport.recovery cimport PacketSpace, Recovery, SentPacket
from mrclab.host_agent.transport.requester cimport Message
from mrclab.host_agent.transport.retry cimport RetryTimer
from mrclab.host_agent.transport.timers cimport Timeouts, TimerTable
from mrclab.host_agent.wire.packets cimport Ack, Nack, Sack, Write
from mrclab.host_agent.wire.template cimport HeaderTemplate


cdef class Qpcc:
    cdef Nic _nic
    cdef Timeouts _timeouts
    cdef long _peer, _sack_threshold, _packet_size, _not_counted, _packets_since_request
    cdef object _new_control, _pause_factor
    cdef bint _is_spent, _is_paused
    cdef double _last_sent_at, _sack_wanted_by
    cdef dict _spaces
    cdef public object control, smoothed_rtt
    cdef public bint has_turn
    cdef public Recovery recovery
    cdef public TimerTable timers

    cdef HeaderTemplate _choose_path(self, int plane, SentPacket resend, double now)
    cdef _on_path_used(self, long ev, double now)
    cdef _after_send(self, SentPacket sent)
    cpdef detect_losses(self, double now)
    cdef _after_sack(self, PacketSpace space, Sack sack, SentPacket trigger, double rtt, double now)
    cdef _after_nack(self, Nack nack, double rtt, bint trimmed, double now)
    cdef _after_trim(self, SentPacket sent, bint last_hop, double now)

    cdef _log_loss(self, SentPacket sent, double resent_at)
    cpdef after_post(self, PacketSpace space)
    cpdef after_replies(self, PacketSpace space, double now)

    cpdef bint can_send(self)
    @cython.locals(space=PacketSpace, message=Message, psn=long)
    cpdef bint send(self, int plane, double now)
    cdef bint _send_duplicate(self, PacketSpace space, int plane, double now)
    @cython.locals(port=Port)
    cdef long _send_write(self, HeaderTemplate path, Write write, double now)
    cdef _pause(self, double now)
    @cython.locals(window=double, wanted=bint)
    cdef bint _wants_sack(self, PacketSpace space, double now)
    cdef bint _is_half_spent(self, double window)

    @cython.locals(trigger=SentPacket)
    cpdef on_sack(self, PacketSpace space, Sack sack, double now)
    cdef _note_rtt(self, double rtt)
    @cython.locals(each=PacketSpace)
    cpdef on_nack(self, PacketSpace space, Nack nack, double now)
    cdef double _rtt(self, SentPacket sent, long timestamp, double now)
    cpdef on_ack(self, PacketSpace space, Ack ack, double now)
    cdef _on_acknowledged(self, PacketSpace space, long psn, double now)

    @cython.locals(space=PacketSpace)
    cpdef dict run_retry_timers(self, double now)
    cdef _on_timeout(self, PacketSpace space, double now)
