version: 1
summary: Failover in microseconds at 8 × 100 Gb/s (simulated only).
claim: >
  Senders map out a dead path themselves, so at real speeds a failure is bypassed in tens of
  microseconds, and a spine that hangs costs no throughput (section 5.2.3). Here an 800 Gb/s
  transfer sprays over 256 paths while a spine stops forwarding with its links up. The stall must
  stay well inside the 174 µs that the receive window lasts.
simulated_only: true
fabric: {planes: 8, leaves: 2, spines: 32, hosts_per_leaf: 1, link_rate: 100Gbit}
duration: 600us
settle: 5 rtt
traffic:
  - {name: transfer, pattern: pairs, hosts: [h0, leaf1]}
timeline:
  - {do: switch-hang, target: p*s*, pick: 1, at: 150us, jitter: 10us, lasts: 200us}
checks:
  - {check: verified}
  - {check: goodput, phase: before, min: 90%, of: line-rate}
  - {check: failover, max: 50us}
  - {check: stall, max: 87us}
  - {check: goodput, phase: during, min: 95%, of: before}
  - {check: goodput, phase: after, min: 95%, of: before}
  - {check: recovery, max: 200us}
  - {check: static-tables}
