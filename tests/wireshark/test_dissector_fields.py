"""tshark against Scapy, field by field, and on frames that are not whole or not MRC."""

import random
import subprocess

import pytest
from scapy.contrib import roce
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6, IPv6ExtHdrSegmentRouting
from scapy.layers.l2 import Dot1Q, Ether
from scapy.packet import Raw

from mrclab.wireshark import layers as mrc
from support.tshark import COMPLAINTS, fields

pytestmark = pytest.mark.needs("tshark")

PREFIXES = {
    mrc.BTH: "mrc",
    mrc.METH: "mrc.meth",
    mrc.TSETH: "mrc.tseth",
    mrc.RETH: "mrc.reth",
    mrc.ImmDt: "mrc.immdt",
    mrc.AETH: "mrc.aeth",
    mrc.SETH: "mrc.sack",
    mrc.CCState: "mrc.cc",
    mrc.NETH: "mrc.nack",
    mrc.PETH: "mrc.probe",
    mrc.ERTH: "mrc.erth",
    mrc.EETH: "mrc.eeth",
}
NOT_SHOWN = ("reserved", "pad_bytes", "truncated")

ETHER = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
OUTER = IPv6(src="2001:db8::1", dst="fcbb:bb00:100:2f0::", fl=0x11111)
INNER6 = IPv6(src="2001:db8:1::1", dst="2001:db8:2::2", fl=0xABCDE, tc=6)
INNER4 = IP(src="192.0.2.1", dst="192.0.2.2", tos=6)
ENCAPSULATIONS = [
    ETHER / INNER4,
    ETHER / Dot1Q(vlan=5) / INNER6,
    ETHER / OUTER / INNER4,
    ETHER / OUTER / INNER6,
    ETHER / OUTER / IPv6ExtHdrSegmentRouting(addresses=[OUTER.dst], nh=41) / INNER6,
]


def shown_fields(layer):
    """Wireshark's name for each of a Scapy layer's fields."""
    prefix = PREFIXES[layer]
    return {
        f"{prefix}.{field.name.removeprefix(prefix[4:] + '_')}": field.name
        for field in layer.fields_desc
        if not field.name.startswith(NOT_SHOWN)
    }


def random_packet(rng, opcode):
    """Random bits in every field, the reserved ones too."""
    bth = mrc.BTH(bytes([opcode]) + rng.randbytes(11))
    bth.pad, bth.truncated = None, False
    for header in bth.header_chain()[1:]:
        bth /= header(rng.randbytes(len(header())))
    return bth / rng.randbytes(rng.randrange(1, 40)) if mrc.METH in bth else bth


@pytest.fixture(scope="module")
def frames():
    rng = random.Random(1)
    return [
        bytes(
            carrier
            / UDP(sport=rng.randrange(0xC000, 0x10000), dport=port)
            / random_packet(rng, opcode)
        )
        for opcode in mrc.Opcode
        for carrier in ENCAPSULATIONS
        for port in mrc.UDP_PORTS
    ]


def test_every_field_of_every_opcode_agrees_with_scapy(capture, frames):
    numeric = [name for layer in PREFIXES for name in shown_fields(layer)]
    numeric += ["mrc.ev", "mrc.trimmed", "mrc.icrc.status"]
    rows = fields(capture(frames), *numeric, "mrc.payload", "mrc.sack.ranges")
    for frame, row in zip(map(Ether, frames), rows, strict=True):
        bth = frame[mrc.BTH]
        expected = {"mrc.ev": bth.ev, "mrc.trimmed": 0, "mrc.icrc.status": 1}
        for layer in bth.header_chain():
            expected |= {ws: getattr(frame[layer], n) for ws, n in shown_fields(layer).items()}
        assert {name: int(row[name], 0) for name in numeric if row[name]} == expected
        assert row["mrc.payload"] == (frame[Raw].load.hex() if Raw in frame else "")
        if mrc.SETH in frame:
            runs = [[int(n) for n in run.split("-")] for run in row["mrc.sack.ranges"].split()]
            psns = [psn for run in runs for psn in range(run[0], run[-1] + 1)]
            assert psns == frame[mrc.SETH].bitmap_psns()
    assert all(any(row[name] for row in rows) for name in numeric)


def test_cut_and_damaged_frames_raise_no_lua_error(capture, frames):
    rng = random.Random(2)
    lab = mrc.encapsulate(
        "fc00:0:3c01::", "fd00::3", "fd00::6", 0x1003C001, outer_src="fc00:0:3401:3c00::"
    )
    samples = frames[::7] + [bytes(lab / random_packet(rng, opcode)) for opcode in mrc.Opcode]
    broken = [frame[:size] for frame in samples for size in range(34, len(frame))]
    for frame in samples * 100:
        damaged = bytearray(frame)
        for _ in range(3):
            damaged[rng.randrange(len(damaged))] = rng.choice([0, 255, rng.randrange(256)])
        broken.append(damaged)
    assert len(fields(capture(broken), "mrc.opcode", where="mrc")) > len(broken) / 3


def test_trims_damage_and_snap_lengths_are_told_apart(capture, tmp_path):
    def write(dscp=1, **bth):
        stack = mrc.encapsulate("fc00:0:3c01::", "fd00::1", "fd00::6", 0x1003C001, dscp)
        return stack / mrc.BTH(**bth) / mrc.METH() / mrc.RETH() / bytes(1024)

    def verdicts(path, *options):
        names = "mrc.trimmed", "mrc.icrc.status", "mrc.payload.len", "mrc.expert.too_short"
        return [tuple(row.values()) for row in fields(path, *names, options=options)]

    too_short = ETHER / INNER6 / UDP(sport=0xC000) / mrc.BTH() / mrc.METH()
    path = capture([write(), write(icrc=1), mrc.trim(write(), dscp=47), write(21), too_short])
    good, bad = ("0", "1", "1024", ""), ("0", "0", "1024", "")
    trimmed, malformed = ("1", "3", "1024", ""), ("0", "3", "", "1")
    assert verdicts(path) == [good, bad, trimmed, trimmed, malformed]
    assert verdicts(path, "-omrc.trimmed_dscps:1-2")[:4] == [trimmed, trimmed, trimmed, good]

    snapped = tmp_path / "snapped.pcapng"
    subprocess.run(["editcap", "-s", "120", path, snapped], check=True)
    unverified = ("0", "2", "1024", "")
    assert verdicts(snapped)[:3] == [unverified, unverified, trimmed]


def test_ordinary_roce_is_left_to_wireshark(capture):
    udp = ETHER / INNER4 / UDP(sport=0xC000, dport=4791, chksum=0)
    write = udp / roce.BTH(opcode=0x0A, dqpn=9) / bytes(16)
    path = capture([write, udp / roce.cnp(9), bytes(write)[:60]])
    rows = fields(path, "infiniband.bth.opcode", "mrc")
    assert [tuple(row.values()) for row in rows] == [("10", ""), ("129", ""), ("10", "")]


def test_another_port_can_be_set(capture):
    path = capture([ETHER / INNER4 / UDP(sport=0xC000, dport=5555) / mrc.BTH(psn=7) / mrc.AETH()])
    assert fields(path, "mrc.psn", options=["-omrc.ports:5555"]) == [{"mrc.psn": "7"}]


def test_the_profile_still_complains_of_real_trouble(capture):
    udp = ETHER / INNER6 / UDP(sport=0xC000)
    troubles = [
        mrc.BTH(icrc=1) / mrc.AETH(),
        mrc.BTH() / mrc.AETH(syndrome=mrc.Syndrome.REMOTE_ACCESS_ERROR),
        mrc.BTH() / mrc.NETH(nack_reason=mrc.NackReason.UNEXP_EVENT),
        mrc.BTH(opcode=0xC0),
    ]
    rows = fields(capture(udp / t for t in troubles), "_ws.expert.message", where=COMPLAINTS)
    for row, word in zip(rows, ["Bad ICRC", "fatal", "fatal", "Not an opcode"], strict=True):
        assert word in row["_ws.expert.message"]
