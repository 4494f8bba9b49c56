from itertools import count

import pytest

from mrclab.wireshark.pcapng import PcapngWriter


@pytest.fixture
def capture(tmp_path):
    """Writes frames, or (interface name, frame) pairs, to a new pcapng file."""
    numbers = count()

    def write(frames):
        path = tmp_path / f"{next(numbers)}.pcapng"
        with path.open("wb") as stream:
            writer, interfaces = PcapngWriter(stream), {}
            for time_ns, item in enumerate(frames):
                name, frame = item if isinstance(item, tuple) else ("h0-p0l0", item)
                if name not in interfaces:
                    interfaces[name] = writer.add_interface(name)
                writer.write(interfaces[name], time_ns, bytes(frame))
        return path

    return write
