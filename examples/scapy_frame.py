"""Make an MRC write with Scapy, send it along a chosen path, and see it on each link.

mrclab up && python examples/scapy_frame.py
"""

import io
from itertools import pairwise

from scapy.layers.inet6 import IPv6
from scapy.packet import Raw
from scapy.utils import rdpcap

from mrclab.lab import Lab
from mrclab.topo import names
from mrclab.topo.fabric import Route
from mrclab.wireshark.layers import BTH, METH, RETH, encapsulate

PLANE, SPINE, PAYLOAD = 1, 1, b"made by hand"

with Lab.attach() as lab:
    source, target = lab.hosts[0], lab.hosts[-1]
    route = Route(source.node.number, target.node.number, PLANE, SPINE)
    path = names.address_text(lab.fabric.address(route))
    stack = encapsulate(path, source.address, target.address, ev=names.entropy(PLANE, SPINE))
    frame = stack / BTH(dqp=17, psn=1) / METH(msn=1) / RETH(dmalen=len(PAYLOAD)) / Raw(PAYLOAD)

    links = [f"{near}-{far}" for near, far in pairwise(lab.fabric.hops(route))]
    recording = io.BytesIO()
    with lab.capture(recording, *links):
        source.send_frame(PLANE, frame)
        lab.sleep("500ms")

# Each switch shifts its own segment out of the address, and the ICRC survives that.
recording.seek(0)
for seen in rdpcap(recording):
    if PAYLOAD in bytes(seen):
        print(f"{seen.sniffed_on:10} {seen[IPv6].dst:30} ICRC valid: {seen[BTH].icrc_is_valid()}")
