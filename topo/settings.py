"""The sections of a fabric file that tune queues, transport and probing."""

from dataclasses import dataclass
from typing import Annotated

from mrclab.common.fields import Duration, Section, Share, Size, Time, one_of, setting
from mrclab.common.units import Span


@dataclass(frozen=True)
class QueueSettings(Section):
    """The queue of every switch port."""

    frames: int | None = setting(
        None,
        "Full frames that a port holds. Default: a round trip's worth, at least 12.",
        ge=2,
        le=10_000,
    )
    control: Size | None = setting(
        None,
        "Room above that for control and trimmed frames. Default: 16KiB, or four queues "
        "if a round trip is over 12 frames.",
    )
    trimming: bool = setting(True, "Trim data that does not fit, instead of dropping it.")
    ecn: bool = setting(True, "Mark data as the queue grows, except on the last hop.")
    ecn_min: Share = setting(0.2, "How full the queue is when marking begins.")
    ecn_max: Share = setting(0.8, "How full the queue is when all data is marked.")


@dataclass(frozen=True)
class TransportSettings(Section):
    """The transport of every host."""

    kind: Annotated[str, one_of("mrc", "roce")] = setting(
        "mrc", "MRC, or the single-path RoCE-like baseline."
    )
    path_policy: str = setting("spray", "spray, random, or your own as file.py:Class.")
    congestion_control: str = setting("nscc", "nscc, fixed, or your own as file.py:Class.")
    failover: bool = setting(True, "Stop using paths that lose packets.")
    active_paths: int = setting(
        256, "Paths in use to each peer, over all planes. The rest are backups.", ge=1, le=16_384
    )
    qps: int | None = setting(
        None,
        "QPs that a transfer is spread over. Default: 1; for the baseline, one a plane.",
        ge=1,
        le=256,
    )
    receive_window: int = setting(32, "MPR: the receive window, in 128 packets.", ge=1, le=32)
    max_imm: int = setting(32, "WriteIMM messages that a QP may have in flight.", ge=1, le=1024)
    timeout: int | None = setting(
        None, "The retry timer is 1.024us * 2^timeout. Default: from the fabric.", ge=0, le=24
    )
    retry_linear: int = setting(7, "Retries at the timer's value.", ge=0, le=7)
    retry_exponential: int = setting(
        25, "Further retries, each waiting twice as long; 25 means for ever.", ge=0, le=25
    )
    give_up: Duration = setting(25.0, "A QP fails after this long without progress.")
    convergence: Time = setting(
        Span(300, "frames"), "Baseline only: how long routing takes to move a QP off a dead path."
    )


@dataclass(frozen=True)
class ProbingSettings(Section):
    """The prober that `mrclab health` relies on."""

    enabled: bool = setting(True, "Probe every link, with or without traffic.")
    interval: Time | None = setting(
        None, "Between probes of a healthy link. Default: from the fabric; 250ms at 10Mbit."
    )
