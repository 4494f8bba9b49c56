version: 1
summary: A ring all-reduce, with and without loss, against the baseline.
claim: >
  In the paper's ring all-reduce, MRC beats RoCE without loss. With 1% of the packets to every NIC
  lost, RoCE is all but unusable and MRC keeps about a third of its throughput (section 5.2.7).
  Here four hosts sum vectors around a ring that crosses the spines at every hop, and check every
  sum. MRC resends only what was lost; the baseline goes back and resends all that followed.
fabric:
  planes: 2
  leaves: 2
  spines: 2
  hosts_per_leaf: 2
  link_rate: 2.5Mbit
  transport: {convergence: 37.5 rtt}  # at 2.5Mbit, the default of 300 frames
duration: 62.5 rtt
traffic:
  - {pattern: all-reduce, hosts: [h0, h2, h1, h3], size: 12 bdp}
timeline:
  - {do: link-loss, target: p*l*-h*, loss: 1%, one_way: true}
runs:
  - {name: mrc, set: {duration: 37.5 rtt, timeline: []}}
  - {name: roce, set: {duration: 37.5 rtt, timeline: [], transport.kind: roce}}
  - {name: mrc with loss}
  - {name: roce with loss, set: {transport.kind: roce}}
checks:
  - {check: verified}
  - {check: goodput, min: 80%, of: line-rate}
  - {check: goodput, min: 95%, of: roce}
  - {check: goodput, run: mrc with loss, min: 33%, of: mrc}
  - {check: goodput, run: mrc with loss, min: 100%, of: roce with loss}
  - {check: resends, run: mrc with loss, max: 100%, of: roce with loss}
