from mrclab.host_agent.wire.packets import Ack, Syndrome, Write
from mrclab.topo.frames import Dscp
from support.pair import MTU, Pair

ROCE = {"transport.kind": "roce"}


def test_a_qp_keeps_to_one_path_and_qps_take_the_planes_in_turn():
    pair = Pair(ROCE)
    second, _ = pair.connect()
    for qp in pair.near, second:
        pair.post(bytes(20 * MTU), qp=qp)
    pair.run(10)
    used = {(s.packet.qp, s.path, s.parsed.dscp) for s in pair.sent(Write)}
    assert sorted((path[0], dscp) for _, path, dscp in used) == [
        (0, Dscp.NO_TRIM),
        (1, Dscp.NO_TRIM),
    ]


def test_a_loss_makes_it_go_back_n():
    pair = Pair(ROCE)
    pair.fate = lambda s: [] if s.is_new_data and pair.index(s) == 3 else None
    pair.post(b"\1" * 8 * MTU)
    pair.run(1.1)
    assert pair.region.bytes[4 * MTU] == 0
    pair.run(5)
    assert [pair.index(s) for s in pair.sent(Write)] == [*range(8), *range(3, 8)]
    acks = [(pair.index(s), s.packet.syndrome) for s in pair.sent(Ack)]
    assert acks == [(0, Syndrome.ACK), (3, Syndrome.SEQUENCE_ERROR), (7, Syndrome.ACK)]
    assert pair.completions[0].ok


def test_it_leaves_a_dead_path_only_when_routing_has_converged():
    pair = Pair(ROCE | {"transport.convergence": "2s"})
    pair.fate = lambda s: [] if s.path == pair.seen[0].path else None
    pair.post(bytes(4 * MTU))
    pair.run(3 / pair.rtt)
    moved = next(s for s in pair.sent(Write) if s.path != pair.seen[0].path)
    assert (round(moved.time, 2), moved.path[0]) == (2.0, pair.seen[0].path[0])
    assert pair.completions[0].ok
