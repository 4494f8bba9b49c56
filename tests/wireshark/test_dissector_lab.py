"""What the dissector makes of the lab's own frames: paths, links, Info and the profile."""

import csv
import os
import shutil
import subprocess

import pytest
from scapy.layers.inet import UDP

from mrclab.wireshark import layers as mrc
from mrclab.wireshark.install import dissector_path
from support.tshark import COMPLAINTS, fields, run

pytestmark = pytest.mark.needs("tshark")

PROFILE = dissector_path().with_name("profile")
HOSTS_PER_LEAF = 2


def journey(src, dst, spine, packet, dscp=1):
    """The (interface, frame) of each hop on plane 3."""
    (first, own_port), (last, port) = divmod(src, HOSTS_PER_LEAF), divmod(dst, HOSTS_PER_LEAF)
    switches = [(f"p3l{first}", 0x3400 | first)]
    if spine is not None:
        switches += [(f"p3s{spine}", 0x3800 | spine), (f"p3l{last}", 0x3400 | last)]
    names = [f"h{src}", *(name for name, _ in switches), f"h{dst}"]
    usids = [usid for _, usid in switches] + [0x3C00 | port]
    macs = [f"02:01:03:00:00:{src:02x}"]
    macs += [f"02:00:00:00:{usid >> 8:02x}:{usid & 0xFF:02x}" for _, usid in switches]
    hops = []
    for hop, mac in enumerate(macs):
        stack = mrc.encapsulate(
            "fc00:0:" + ":".join(f"{usid:x}" for usid in usids[hop:]) + "::",
            f"fd00::{src + 1:x}",
            f"fd00::{dst + 1:x}",
            0x1003FFFF if spine is None else 0x1003C000 + spine,
            dscp,
            outer_src=f"fc00:0:{usids[0]:x}:{0x3C00 | own_port:x}::",
        )
        stack.src = mac
        hops.append((f"{names[hop]}-{names[hop + 1]}", stack / packet))
    return hops


def write(psn, **bth):
    headers = mrc.BTH(dqp=0x10011, psn=psn, **bth) / mrc.METH() / mrc.TSETH(tsr=1) / mrc.RETH()
    return headers / bytes(4096)


def column(path, name, **options):
    return [row[name] for row in fields(path, name, **options)]


@pytest.fixture(scope="module")
def recovery():
    """Frames 1-4: a write, trimmed at the spine. 5-8: its NACK. 9-12: resent by another spine."""
    sent = journey(0, 5, 1, write(7))
    sent[2:] = [(link, mrc.trim(frame)) for link, frame in sent[2:]]
    neth = mrc.NETH(entropy=0x1003C001, spdcid=16, dpdcid=17, nack_psn=7)
    nack = journey(5, 0, 1, mrc.BTH(dqp=16, psn=7) / neth, dscp=30)
    for _, frame in nack:
        frame[UDP].len = sent[-1][1][UDP].len
    return sent + nack + journey(0, 5, 2, write(7, rtx=1), dscp=5)


@pytest.fixture(scope="module")
def one_of_each():
    sack = mrc.SETH(cack_psn=6, sack_offset=1, sack_bitmap=0b101110, m=1) / mrc.CCState()
    packets = [
        mrc.BTH(dqp=16) / sack,
        mrc.BTH(dqp=16, psn=9) / mrc.AETH(msn=2),
        mrc.BTH(dqp=16, psn=9) / mrc.AETH(syndrome=mrc.Syndrome.SEQUENCE_ERROR),
        mrc.BTH(psn=3) / mrc.ERTH(),
        mrc.BTH(psn=3) / mrc.EETH(),
    ]
    frames = [journey(5, 0, 1, packet, dscp=30)[0] for packet in packets]
    return [*frames, journey(5, 5, 1, mrc.BTH(psn=4) / mrc.ERTH(), dscp=30)[0]]


def test_every_hop_names_the_whole_path(capture):
    routes = {
        (0, 5, 1): "p3l0 > p3s1 > p3l2 > h5",
        (7, 0, 3): "p3l3 > p3s3 > p3l0 > h0",
        (2, 3, None): "p3l1 > h3",
        (5, 5, 0): "p3l2 > p3s0 > p3l2 > h5",
        (5, 5, None): "p3l2 > h5",
    }
    frames, expected = [], []
    for (src, dst, spine), path in routes.items():
        frames += journey(src, dst, spine, mrc.BTH() / mrc.ERTH())
        hops = path.split(" > ")
        rest = ("3", "" if spine is None else str(spine), f"h{src}", str(int(src == dst)))
        expected += [(path, " > ".join(hops[i:]), *rest) for i in range(len(hops))]
    names = "mrc.path", "mrc.path.ahead", "mrc.plane", "mrc.spine", "mrc.src_host", "mrc.self_probe"
    assert [tuple(row.values()) for row in fields(capture(frames), *names)] == expected


def test_paths_with_less_to_go_by(capture):
    frames = [journey(src, dst, 1, write(1))[-1][1] for src, dst in [(3, 6), (3, 1), (0, 5)]]
    for frame in frames:
        frame.src = "0a:00:00:00:00:01"
    for path in ["fc00:0:3801:3402:3c01::", "fcbb:bb00:100:2f0::"]:
        frames.append(mrc.encapsulate(path, "fd00::1", "fd00::6", ev=5) / write(1))
    assert column(capture(frames), "mrc.path") == [
        "p3l1 > p3s1 > p3l3 > h6",
        "p3l1 > p3s1 > p3l0 > h1",
        "p3l0 > p3s1 > p3l? > h5",
        "p3s1 > p3l2 > h5",
        "0100 > 02f0",
    ]


def test_links_prefer_the_same_interface_and_survive_psn_reuse(capture, recovery):
    on_the_writes_link = (recovery[2][0], recovery[4][1])
    path = capture([*recovery, on_the_writes_link, *recovery])
    once = ["", "", "", "", 1, 1, 1, 1, 1, 1, 1, 4]
    again = [frame and frame + 13 for frame in once]
    expected = [str(frame) for frame in [*once, 3, *again]]
    assert column(path, "mrc.original") == expected
    assert column(path, "mrc.original", options=["-2"]) == expected

    options = ["-2", "-R", "mrc"]
    first = fields(path, "mrc.nacked_in", "mrc.resent_in", options=options)[0]
    assert first == {"mrc.nacked_in": "5", "mrc.resent_in": "9"}


def test_a_nak_links_to_its_write_unless_two_qps_carried_the_psn(capture):
    def answer(psn, syndrome=mrc.Syndrome.SEQUENCE_ERROR):
        return journey(5, 0, 1, mrc.BTH(dqp=16, psn=psn) / mrc.AETH(syndrome=syndrome))[0]

    other_qp = write(7)
    other_qp.dqp = 18
    sent, rival = journey(0, 5, 1, write(7))[0], journey(0, 5, 1, other_qp)[0]
    path = capture([sent, answer(7, 0x1F), answer(8), answer(7), rival, sent, answer(7)])
    assert column(path, "mrc.original") == ["", "", "", "1", "", "", ""]
    assert column(path, "mrc.nacked_in", options=["-2", "-R", "mrc"])[0] == "4"


def test_info_column(capture, recovery, one_of_each):
    path = capture([recovery[2], recovery[4], recovery[8], *one_of_each])
    assert run(path, '-ogui.column.format:"Info","%i"').splitlines() == [
        "Write Only QP=65553 PSN=7 Len=4096 [Trimmed]",
        "NACK QP=16 PSN=7 TRIMMED",
        "Write Only QP=65553 PSN=7 Len=4096 [Resent]",
        "SACK QP=16 Cumulative=6 Bitmap=8-10 12 [Skip once]",
        "ACK QP=16 PSN=9 MSN=2",
        "NAK QP=16 PSN=9 Sequence error",
        "EV probe Id=3",
        "EV probe response Id=3",
        "Self-probe Id=4",
    ]


def test_a_healthy_capture_draws_no_complaint(capture, recovery, one_of_each):
    path = capture(recovery + one_of_each)
    assert fields(path, "frame.number", "_ws.expert.message", where=COMPLAINTS) == []
    assert set(column(path, "mrc.icrc.status")) == {"1", "3"}


def test_the_profiles_columns_colours_and_buttons_work(capture, recovery, one_of_each):
    path = capture([*recovery[::2], *one_of_each])
    assert "h0-p3l0 h0 p3l0 > p3s1 > p3l2 > h5 0x1003c001 MRC" in " ".join(run(path).split())
    assert column(path, "frame.coloring_rule.name", options=["--color"]) == [
        *["Write", "Trimmed", "NACK", "NACK", "Resent", "Resent", "ECN mark or its echo"],
        *["Acknowledgement", "NACK", "Probe", "Probe", "Self-probe"],
    ]
    rows = csv.reader((PROFILE / "dfilter_buttons").read_text().splitlines()[1:])
    buttons = {label: expression for _, label, expression, _ in rows}
    shown = column(path, "mrc.self_probe", where=buttons.pop("Hide self-probes"))
    assert shown == ["0"] * 11
    others = " || ".join(f"({expression})" for expression in buttons.values())
    assert len(column(path, "frame.number", where=others)) == 10


def test_the_profile_leaves_a_hosts_ethernet_address_unnamed(capture, recovery, tmp_path):
    # Not through `run`, which turns all name resolution off.
    shown = subprocess.run(
        ["tshark", "-r", capture(recovery[:1]), "-Tfields", "-eeth.src_resolved"],
        env={**os.environ, "WIRESHARK_CONFIG_DIR": str(shutil.copytree(PROFILE, tmp_path / "p"))},
        capture_output=True,
        text=True,
    )
    assert shown.stdout.split() == ["02:01:03:00:00:00"]
