"""What hosts send to each other, on any transport: streams, files and collectives."""

from mrclab.workloads.collectives import AllReduce, AllToAll
from mrclab.workloads.streams import Relay, Stream
from mrclab.workloads.workload import Workload

WORKLOADS: dict[str, type[Workload]] = {
    "stream": Stream,
    "relay": Relay,
    "all-reduce": AllReduce,
    "all-to-all": AllToAll,
}
