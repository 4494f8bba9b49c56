"""What a simulated lab put on its links, read back from a capture."""

import io
from contextlib import contextmanager

from scapy.utils import RawPcapNgReader

from mrclab.host_agent.wire.codec import UDP_PORTS, decode
from mrclab.host_agent.wire.packets import Write


@contextmanager
def captured(lab, *places):
    """A list that gets the time stamp, link and bytes of each frame when the block ends."""
    frames, recording = [], io.BytesIO()
    with lab.capture(recording, *places):
        yield frames
    recording.seek(0)
    for frame, seen in RawPcapNgReader(recording):
        frames.append((seen.tshigh << 32 | seen.tslow, seen.ifname.decode(), frame))


def data_evs(frames):
    """The EVs on which data was sent."""
    parsed = (decode(frame, UDP_PORTS) for _, _, frame in frames)
    return {each.ev for each in parsed if isinstance(each.packet, Write)}
