version: 1
summary: Spraying against the baseline's hash collisions.
claim: >
  RoCE hashes each QP onto one path, and QPs that collide share a link while others idle; one MRC
  QP sprays over all paths and fills them evenly (section 5.2.7). Here four transfers leave one
  leaf over four spines in each plane, which is exactly enough if the load is spread.
fabric:
  planes: 3
  leaves: 2
  spines: 4
  hosts_per_leaf: 4
  link_rate: 2.5Mbit
  transport: {convergence: 37.5 rtt}  # at 2.5Mbit, the default of 300 frames
duration: 50 rtt
traffic:
  - {name: four transfers, pattern: pairs}
runs:
  - {name: mrc}
  - {name: roce, set: {transport.kind: roce}}
checks:
  - {check: verified}
  - {check: goodput, min: 90%, of: line-rate}
  - {check: fairness, min: 95%}
  # One collision alone halves two of the twelve QPs, which costs a twelfth.
  - {check: goodput, run: roce, max: 92%, of: mrc}
