version: 1
summary: Jobs that share the fabric do not slow each other.
claim: >
  Collectives that run at once can interfere with each other, which MRC is meant to avoid
  (section 5.2.8). Here a training job and a bulk transfer have hosts of their own but share every
  leaf, spine and uplink, with no capacity to spare. Each should run as fast as it does alone,
  apart from the few frames that each exchange waits in the queues that they share.
fabric: {planes: 4, leaves: 2, spines: 2, hosts_per_leaf: 2, link_rate: 2.5Mbit}
duration: 75 rtt
traffic:
  - &training {name: training, pattern: training, hosts: [h0, h2], size: 16 bdp, compute: 2.5 rtt}
  - &transfer {name: transfer, pattern: pairs, hosts: [h1, h3]}
runs:
  - {name: together}
  - {name: training alone, set: {traffic: [*training]}}
  - {name: transfer alone, set: {traffic: [*transfer]}}
checks:
  - {check: verified}
  - {check: step-time, job: training, max: 105%, of: training alone}
  - {check: goodput, job: transfer, min: 95%, of: transfer alone}
  - {check: paths-retired, max: 0}
