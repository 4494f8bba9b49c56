version: 1
summary: Thirty-one hosts write to one, and no path is taken for dead.
claim: >
  Trimming tells a sender that its packet met congestion and not a fault, so an incast should
  retire no path, however wide it is (sections 2 and 5.2.8). Here 31 hosts share one link that
  holds fewer packets in a round trip than there are senders. Once they have settled, they
  should carry at least 85% of what headers allow, which is 82.1% of line rate.
fabric: {planes: 1, leaves: 4, spines: 2, hosts_per_leaf: 8, link_rate: 2.5Mbit}
duration: 150 rtt
warm_up: 50 rtt
traffic:
  - {pattern: incast}
checks:
  - {check: verified}
  - {check: goodput, min: 82.1%, of: line-rate}
  - {check: trims, min: 1}
  - {check: paths-retired, max: 0}
