version: 1
summary: One transfer fills all planes, within a leaf and across spines.
claim: >
  The paper measures 96% of the link rate between two NICs, whether they share a leaf or not
  (section 5.2.1). Here one QP writes to a host on its own leaf, and another to a host beyond
  the spines. Headers cap goodput at 96.6%, and a transfer that missed one plane of the four
  could not pass 75%.
fabric: {planes: 4, leaves: 2, spines: 4, hosts_per_leaf: 2, link_rate: 2.5Mbit}
duration: 62.5 rtt
traffic:
  - {name: within a leaf, pattern: pairs, hosts: [h0, h1]}
  - {name: across spines, pattern: pairs, hosts: [h2, h0]}
checks:
  - {check: verified}
  - {check: goodput, job: within a leaf, min: 90%, of: line-rate}
  - {check: goodput, job: across spines, min: 90%, of: line-rate}
  - {check: paths-retired, max: 0}
