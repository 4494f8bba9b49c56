version: 1
summary: A host's links fail in turn, and four flap at once (the paper's figures 9a and 9b).
claim: >
  Two hosts on one leaf write to each other over eight planes. As one host's links fail, goodput
  falls to what the others carry, and it returns with them. When four of the eight flap together,
  as they do when a transceiver fails, it settles at half (section 5.2.2). Headers cap each figure
  at 96.6% of the links that are left.
fabric: {planes: 8, leaves: 1, spines: 1, hosts_per_leaf: 2, link_rate: 2.5Mbit}
duration: 90 rtt
traffic:
  - {name: both ways, pattern: pairs, hosts: [h0, h1, h1, h0]}
timeline:
  - {do: link-down, target: h0-p0l0, at: 15 rtt, lasts: 55 rtt}
  - {do: link-down, target: h0-p1l0, at: 30 rtt, lasts: 35 rtt}
  - {do: link-down, target: h0-p2l0, at: 45 rtt, lasts: 15 rtt}
runs:
  - {name: in turn}
  - name: four at once
    set:
      duration: 60 rtt
      timeline:
        - {do: link-down, target: [h0-p0l0, h0-p1l0, h0-p2l0, h0-p3l0], at: 15 rtt, lasts: 25 rtt}
checks:
  - {check: verified}
  # Each limit is 90% of the links that are left, from five round trips after the last one failed.
  - {check: goodput, phase: before, min: 90%, of: line-rate}
  - {name: 7 of 8 links, check: goodput, since: 20 rtt, until: 30 rtt, min: 78.75%, of: line-rate}
  - {name: 6 of 8 links, check: goodput, since: 35 rtt, until: 45 rtt, min: 67.5%, of: line-rate}
  - {name: 5 of 8 links, check: goodput, since: 50 rtt, until: 60 rtt, min: 56.25%, of: line-rate}
  - {check: goodput, phase: after, min: 90%, of: line-rate}
  - {check: goodput, run: four at once, phase: during, since: 20 rtt, min: 45%, of: line-rate}
  - {check: goodput, run: four at once, phase: after, min: 90%, of: line-rate}
