version: 1
summary: One EV of sixteen drops a fifth of its packets (the paper's figures 12 and 13).
claim: >
  With two active paths on each of eight planes, the paper has one EV drop 20% of its packets. A
  backup takes its place at once, and throughput stays at line rate (section 5.2.4). Here only
  the frames with that EV are lost, on the sender's own link. It carried a sixteenth of the data,
  and its backup carried none.
fabric:
  planes: 8
  leaves: 2
  spines: 3
  hosts_per_leaf: 1
  link_rate: 2.5Mbit
  transport: {active_paths: 16}
duration: 70 rtt
traffic:
  - {name: both ways, pattern: pairs, hosts: [h0, h1, h1, h0]}
timeline:
  # Denying a spine at the start makes it the backup, so that the fault meets traffic.
  - {do: deny, target: p0s2, lasts: 2.5 rtt}
  - {do: link-loss, target: h0-p0l0, ev: p0s0, loss: 20%, at: 20 rtt}
checks:
  - {check: verified}
  - {check: ev-use, evs: p0s0, phase: before, min: 5%}
  - {check: ev-use, evs: p0s2, phase: before, max: 0%}
  - {check: ev-use, evs: p0s0, phase: during, max: 1%}
  - {check: ev-use, evs: p0s2, phase: during, min: 5%}
  - {check: goodput, phase: during, min: 95%, of: before}
