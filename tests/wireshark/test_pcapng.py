import io
import subprocess

import pytest
from scapy.utils import RawPcapNgReader

from mrclab.wireshark.pcapng import PcapngWriter
from support.tshark import fields

FRAME = bytes(12) + b"\x88\xb5" + b"some payload"


@pytest.mark.needs("tshark", "capinfos")
def test_wireshark_reads_names_times_comments_and_statistics(tmp_path):
    path = tmp_path / "out.pcapng"
    with path.open("wb") as stream:
        writer = PcapngWriter(stream, "a drill")
        first = writer.add_interface("h0-p1l0", "host port")
        writer.write(first, 1_700_000_000_123_456_789, FRAME)
        late = writer.add_interface("p1l0-p1s2")
        writer.write(late, 1_700_000_001_000_000_001, FRAME + b"x", ["link down", "é" * 40_000])
        writer.write_statistics(late, 1_700_000_002_000_000_000, 7, ["buffer full"])

    names = ["interface_name", "interface_description", "time_epoch", "len", "comment"]
    one, two = [list(row.values()) for row in fields(path, *(f"frame.{n}" for n in names))]
    assert one == ["h0-p1l0", "host port", "1700000000.123456789", "26", ""]
    assert two[:4] == ["p1l0-p1s2", "", "1700000001.000000001", "27"]
    assert two[4].startswith("link down,éé")
    summary = subprocess.run(["capinfos", path], capture_output=True, text=True).stdout
    assert "a drill" in summary
    assert "Number of stat entries = 1" in summary
    assert b"\x05\x00\x08\x00" + (7).to_bytes(8, "little") in path.read_bytes()[-40:]


def test_a_stream_that_takes_a_few_bytes_at_a_time_gets_whole_blocks():
    class Trickle(io.BytesIO):
        def write(self, data):
            return super().write(data[:5])

    stream = Trickle()
    writer = PcapngWriter(stream)
    interface = writer.add_interface("h0-p0l0")
    frames = [FRAME + bytes(extra) for extra in range(4)]
    for frame in frames:
        writer.write(interface, 0, frame)
    assert [frame for frame, _ in RawPcapNgReader(io.BytesIO(stream.getvalue()))] == frames


def test_bad_interfaces_and_times_are_refused():
    writer = PcapngWriter(io.BytesIO())
    with pytest.raises(ValueError, match="add_interface"):
        writer.write(0, 0, FRAME)
    with pytest.raises(ValueError, match="negative"):
        writer.write(writer.add_interface("h0-p0l0"), -1, FRAME)
