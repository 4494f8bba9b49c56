from mrclab.cli.common import event_line
from mrclab.lab import Lab


def test_an_event_line_names_the_reporting_host_and_counts_those_alike():
    with Lab.start("tiny", sim=True) as lab:
        lab.write("h0", "h1", size="64KiB")
        lab.link("h0", "p0l0").down()
        events = {event.kind: event for event in lab.events()}

    def words(kind, alike=0):
        return event_line(events[kind], alike).plain.partition(" s  ")[2]

    retired = events["retired"]
    assert words("fault") == "fault   h0-p0l0 is down"
    assert words("port") == "port    h0: port 0 is down"
    assert words("retired", 3) == f"retired h0: {retired.subject} and 3 more: {retired.reason}"
