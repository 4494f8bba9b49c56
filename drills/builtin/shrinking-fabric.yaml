version: 1
summary: Three of four uplinks fail in turn, and goodput tracks what is left (the paper's figure 19).
claim: >
  On one plane with four spines, the paper fails three of a leaf's uplinks in turn. While each is
  as fast as the host's link, that costs nothing. When each has a quarter of its rate, throughput
  tracks the capacity that is left, and returns with the links (the appendix to section 5.2.2).
fabric: {planes: 1, leaves: 2, spines: 4, hosts_per_leaf: 1, link_rate: 2.5Mbit}
duration: 130 rtt
traffic:
  - {name: transfer, pattern: pairs, hosts: [h0, h1]}
timeline:
  - {do: link-down, target: p0l0-p0s0, at: 20 rtt, lasts: 80 rtt}
  - {do: link-down, target: p0l0-p0s1, at: 40 rtt, lasts: 50 rtt}
  - {do: link-down, target: p0l0-p0s2, at: 60 rtt, lasts: 20 rtt}
runs:
  - {name: slow uplinks, set: {host_rate: 8Mbit, spine_rate: 2Mbit}}
  - {name: fast uplinks}
checks:
  - {check: verified}
  # Each limit is 85% of the uplinks that are left, from ten round trips after the last one failed.
  - {check: goodput, phase: before, min: 85%, of: line-rate}
  - {name: 3 of 4 uplinks, check: goodput, since: 30 rtt, until: 40 rtt, min: 63.75%, of: line-rate}
  - {name: 2 of 4 uplinks, check: goodput, since: 50 rtt, until: 60 rtt, min: 42.5%, of: line-rate}
  - {name: 1 of 4 uplinks, check: goodput, since: 70 rtt, until: 80 rtt, min: 21.25%, of: line-rate}
  - {check: goodput, phase: after, min: 85%, of: line-rate}
  - {check: goodput, run: fast uplinks, phase: during, min: 85%, of: line-rate}
