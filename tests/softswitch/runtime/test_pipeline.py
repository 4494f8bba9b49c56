import random
import zlib

import pytest

from mrclab.softswitch import Entry, EntryError, Lookup, MeterRates

from ..kit import ADDRESS, NOTE, Command, pipeline_of, request, station_frame

GREEN, YELLOW, RED = range(3)


@pytest.fixture
def router():
    return pipeline_of("router")


def ports(pipeline, frame, port=0):
    return [egress for egress, _ in pipeline.process(frame, port, 0)]


def note(pipeline, frame, now=0):
    ((_, output),) = pipeline.process(frame, 0, now)
    return output[NOTE]


def test_a_large_frame_passes_unchanged_and_is_counted(router):
    frame = station_frame(0xAA, random.Random(1).randbytes(9000))
    router.insert("stations", {"destination": 0xAA}, "forward", {"port": 510})
    assert router.process(frame, 3, 0) == [(510, frame)]
    assert router.process(station_frame(0xAB), 3, 0) == []
    assert router.counter("arrivals") == {3: (2, 9014 + 60)}
    assert router.entries("In.stations") == [
        Entry({"destination": 0xAA}, "In.forward", {"port": 510}, packets=1, bytes=9014)
    ]


def test_an_index_beyond_a_counter_counts_nothing(router):
    router.process(station_frame(1), 8, 0)
    assert router.counter("arrivals") == router.meter("policer") == router.register("sums") == {}


def test_switches_of_one_program_share_no_state(router):
    router.insert("stations", {"destination": 1}, "forward", {"port": 1})
    router.process(request(Command.SUM, 1, 5), 0, 0)
    other = pipeline_of("router")
    assert (router.register("sums"), other.register("sums")) == ({1: 5}, {})
    assert ports(other, station_frame(1)) == []


def test_a_table_grows_and_shrinks(router):
    for destination in range(3000):
        router.insert("stations", {"destination": destination}, "forward", {"port": 1})
    for destination in range(0, 3000, 3):
        router.delete("stations", {"destination": destination})
        router.modify("stations", {"destination": destination + 1}, "forward", {"port": 2})
    assert [ports(router, station_frame(d)) for d in range(3000)] == [[], [2], [1]] * 1000
    kept = [entry.match["destination"] for entry in router.entries("stations")]
    assert kept == [destination for destination in range(3000) if destination % 3]


def test_the_longest_prefix_wins_as_routes_come_and_go(router):
    draw = random.Random(2)
    base = draw.getrandbits(128)
    lengths = draw.sample(range(1, 129), 40)
    routes = {n: {"port": 0, "address": (base >> 128 - n << 128 - n, n)} for n in lengths}
    router.insert("routes", {"port": 0}, "forward", {"port": 0})
    for length, match in routes.items():
        router.insert("routes", match, "forward", {"port": length})
    while routes:
        for shared in range(0, 128, 7):
            frame = request(Command.ROUTE, address=base ^ 1 << 127 - shared)
            assert ports(router, frame) == [max((n for n in routes if n <= shared), default=0)]
        router.delete("routes", routes.popitem()[1])


def test_the_highest_priority_wins(router):
    wide = {"address": (1 << 127, 1 << 127 | 1)}
    router.insert("filters", wide, "forward", {"port": 2}, priority=20)
    router.insert("filters", {"service": (10, 300), "port": 4}, "forward", {"port": 3}, priority=30)
    router.insert("filters", {}, "forward", {"port": 1}, priority=10)
    cases = {
        (10, 1 << 127, 4): 3,
        (300, 0, 4): 3,
        (301, 1 << 127, 4): 2,
        (9, 1 << 127 | 1, 4): 1,
        (10, 0, 5): 1,
    }
    for (service, address, port), egress in cases.items():
        assert ports(router, request(Command.FILTER, service, address), port) == [egress]
    assert [(entry.match, entry.priority) for entry in router.entries("filters")] == [
        (wide, 20),
        ({"service": (10, 300), "port": (4, 511)}, 30),
        ({}, 10),
    ]


def test_the_default_action_is_set_and_reset(router):
    router.set_default("stations", "forward", {"port": 9})
    assert ports(router, station_frame(1)) == [9]
    router.reset_default("stations")
    assert ports(router, station_frame(1)) == []


def test_a_trace_lists_the_programs_own_tables(router):
    router.insert("routes", {"port": 2}, "rewrite", {"port": 5, "address": 1 << 100})
    trace = router.trace(request(Command.ROUTE, address=1 << 70), 2, 0)
    assert trace.outputs == [(5, request(Command.ROUTE, address=1 << 100))]
    key, params = {"port": 2, "address": 1 << 70}, {"port": 5, "address": 1 << 100}
    assert trace.lookups == [Lookup("In.routes", True, key, "In.rewrite", params)]
    miss = Lookup("In.stations", False, {"destination": 3}, "In.drop", {})
    assert router.trace(station_frame(3), 0, 0).lookups == [miss]


def test_the_time_is_what_the_caller_says(router):
    ((_, output),) = router.process(request(Command.STAMP), 0, 2**48 + 2**47 + 5)
    assert int.from_bytes(output[ADDRESS], "big") == 2**47 + 5


def test_random_numbers_follow_the_seed_and_cover_the_range():
    def draws(seed):
        pipeline = pipeline_of("router", seed=seed)
        return [note(pipeline, request(Command.RANDOM)) for _ in range(100)]

    assert draws(1) == draws(1) != draws(2)
    assert set(draws(1)) == {10, 11, 12, 13}


@pytest.mark.parametrize("second", [10**6, 10**9])
def test_a_meter_empties_and_refills(second):
    router = pipeline_of("router", ticks_per_second=second)
    frame = request(Command.METER, 1)
    size = len(frame)
    assert note(router, frame) == GREEN
    router.set_meter("policer", 1, MeterRates(size, size, 2 * size, 2 * size))
    times = [0, 0, 0, second // 2 - 1, second // 2, second]
    assert [note(router, frame, now) for now in times] == [GREEN, YELLOW, RED, RED, YELLOW, GREEN]


def test_a_direct_meter_belongs_to_its_entry(router):
    for service in (1, 2):
        router.insert("filters", {"service": service}, "police", {"port": 1}, 1)
    router.set_direct_meter("filters", {"service": 1}, 1, MeterRates(1, 1, 1, 1))
    colours = [note(router, request(Command.FILTER, service)) for service in (1, 1, 2, 2)]
    assert colours == [GREEN, RED, GREEN, GREEN]


def test_endless_recirculation_loses_only_that_frame(router):
    assert router.process(request(Command.FOREVER), 0, 0) == []
    assert ports(router, request(Command.STAMP)) == [1]


def test_crc32_agrees_with_zlib():
    text = random.Random(3).randbytes(9)
    ((_, output),) = pipeline_of("shapes").process(b"\x40\0" + text + bytes(10), 0, 0)
    assert int.from_bytes(output[13:17], "big") == zlib.crc32(text)


@pytest.mark.parametrize(
    ("table", "match", "action", "params", "priority", "cause"),
    [
        ("nowhere", {}, "drop", {}, 0, "no table 'nowhere'.*In.stations"),
        ("stations", {"source": 1}, "drop", {}, 0, "no key of In.stations 'source'"),
        ("stations", {}, "drop", {}, 0, "cannot be left out"),
        ("stations", {"destination": 1 << 48}, "drop", {}, 0, "fits 48 bits"),
        ("stations", {"destination": -1}, "drop", {}, 0, "fits 48 bits"),
        ("stations", {"destination": (1, 1)}, "drop", {}, 0, "takes a number"),
        ("stations", {"destination": 1}, "rewrite", {}, 0, "no action"),
        ("stations", {"destination": 1}, "forward", {}, 0, r"parameters \(port\)"),
        ("stations", {"destination": 1}, "drop", {"port": 1}, 0, r"parameters \(\)"),
        ("stations", {"destination": 1}, "forward", {"port": 512}, 0, "fits 9 bits"),
        ("stations", {"destination": 1}, "drop", {}, 1, "takes no priority"),
        ("routes", {"port": 0, "address": (1, 64)}, "drop", {}, 0, "bits set outside"),
        ("routes", {"port": 0, "address": (0, 129)}, "drop", {}, 0, "prefix length 129"),
        ("filters", {}, "drop", {}, 0, "needs a priority"),
        ("filters", {"service": (2, 1)}, "drop", {}, 1, "ends before it starts"),
        ("constants", {}, "forward", {"port": 1}, 1, "const"),
    ],
)
def test_a_bad_entry_is_refused(router, table, match, action, params, priority, cause):
    with pytest.raises(EntryError, match=cause):
        router.insert(table, match, action, params, priority)


def test_duplicates_and_overflow_are_refused(router):
    for priority in range(1, 5):
        router.insert("filters", {}, "drop", {}, priority)
    with pytest.raises(EntryError, match="already has"):
        router.insert("filters", {}, "drop", {}, 4)
    with pytest.raises(EntryError, match="is full"):
        router.insert("filters", {}, "drop", {}, 5)


def test_bad_arguments_to_process_raise(router):
    with pytest.raises(TypeError):
        router.process("text", 0, 0)
    with pytest.raises(ValueError, match="0 to 511"):
        router.process(b"", 512, 0)
