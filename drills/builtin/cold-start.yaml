version: 1
summary: A job starts on a fabric that already has dead links.
claim: >
  The paper treats repairing leaf-spine links as a low priority (section 5.1), so a job must be
  able to start while some are dead, with no list of them. Here three links are down before the
  first packet. The first steps pay for finding them; later ones should be as fast as on a sound
  fabric, which is run beside it.
fabric:
  planes: 4
  leaves: 2
  spines: 4
  hosts_per_leaf: 1
  link_rate: 2.5Mbit
  probing: {interval: 2.3043 rtt}  # at 2.5Mbit, the default of 250 ms
duration: 62.5 rtt
traffic:
  - {pattern: training, hosts: [h0, leaf1], size: 4 bdp, compute: 2.5 rtt}
timeline:
  - {do: link-down, target: p*l0-p*s*, pick: 3}
runs:
  - {name: dead links}
  - {name: sound, set: {timeline: []}}
checks:
  - {check: verified}
  # A packet is overdue after 2.5 round trips, and the last one lost may follow the first by one.
  - {check: failover, max: 5 rtt}
  - {check: paths-retired, min: 6, max: 6}  # three paths, from each end
  - {check: median-step, since: 25 rtt, max: 105%, of: sound}
  - {check: health}
