version: 1
summary: The latency of 2-byte writes, within a leaf and across spines (simulated only).
claim: >
  The paper times 2-byte writes, one at a time, and finds that crossing the spines adds only the
  delay of the extra hops (section 5.2.1). It halves each time from posting to completion, and
  gets 5.09 and 6.54 µs, most of which it puts down to the NIC. Hosts here take no time, so what
  is left is the network: a write and its ACK cross two links each within a leaf, and four across
  spines. That is half the time and a little more, and less than a full frame's round trip.
simulated_only: true
fabric: {planes: 8, leaves: 2, spines: 4, hosts_per_leaf: 2, link_rate: 100Gbit}
duration: 20 rtt
traffic:
  - {name: writes, pattern: pairs, hosts: [h0, leaf1], message_size: 2, in_flight: 1}
runs:
  - {name: across spines}
  - {name: within a leaf, set: {traffic.0.hosts: [h0, h1]}}
checks:
  - {check: verified}
  - {check: latency, percentile: 50, max: 1 rtt}
  - {check: latency, max: 1 rtt}
  - {check: latency, run: within a leaf, percentile: 50, min: 50%, max: 55%, of: across spines}
  - {check: resends, max: 0}
