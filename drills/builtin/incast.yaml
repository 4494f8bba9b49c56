version: 1
summary: Trimming on and off, and what a bystander's flow suffers.
claim: >
  In the paper, seven senders fill one receiver's link, and a flow to that receiver's neighbour
  loses nothing (section 5.2.8). The same is run here, with and without trimming. A trimmed packet
  tells its sender of congestion; a dropped one looks like a broken path, which is then retired.
  The paper's senders also share the link almost evenly, over far more round trips than these.
fabric: {planes: 2, leaves: 3, spines: 4, hosts_per_leaf: 4, link_rate: 2.5Mbit}
duration: 160 rtt
warm_up: 20 rtt
traffic:
  - {name: incast, pattern: incast, hosts: [h4, h5, h6, h7, h8, h9, h10, h0]}
  - {name: bystander, pattern: pairs, hosts: [h11, h1]}
runs:
  - {name: trimming}
  - {name: no trimming, set: {queue.trimming: false}}
checks:
  - {check: verified}
  - {check: goodput, job: incast, min: 90%, of: line-rate}
  - {check: goodput, job: bystander, min: 90%, of: line-rate}
  - {check: fairness, job: incast, min: 70%}
  - {check: trims, min: 1}
  - {check: paths-retired, max: 0}
  - {check: trims, run: no trimming, max: 0}
  - {check: paths-retired, run: no trimming, min: 1}
