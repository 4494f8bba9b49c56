version: 1
summary: A flow moves wholly off an EV that another is forced onto (the paper's figure 14).
claim: >
  Two flows have two EVs between them. When the second is forced onto an EV that the first uses,
  ECN marks move the first to the other EV, and both keep their rate (section 5.2.5). Here the
  first flow has the policy `steer`. The default policy, which only skips a marked EV for one
  turn, is run beside it.
fabric:
  planes: 1
  leaves: 2
  spines: 2
  hosts_per_leaf: 2
  link_rate: 2.5Mbit
  transport: {path_policy: steer}
duration: 120 rtt
traffic:
  - {name: free, pattern: pairs, hosts: [h0, h2]}
  - {name: pinned, pattern: pairs, hosts: [h1, h3], evs: p0s0, start: 20 rtt}
runs:
  - {name: steer}
  - {name: spray, set: {transport.path_policy: spray}}
checks:
  - {check: verified}
  - {check: ev-use, job: pinned, evs: p0s0, min: 100%}
  - {check: ev-use, job: free, evs: p0s0, until: 20 rtt, min: 40%}
  - {check: ev-use, job: free, evs: p0s0, since: 30 rtt, max: 0%}
  # From the moment that the second flow starts, so the move itself counts.
  - {check: goodput, job: free, since: 20 rtt, min: 90%, of: line-rate}
  - {check: goodput, job: pinned, since: 20 rtt, min: 90%, of: line-rate}
  - {check: goodput, job: pinned, since: 20 rtt, min: 100%, of: spray}
