version: 1
summary: A plane is lost for some hosts, and comes back.
claim: >
  When a leaf fails, its hosts lose one plane, and throughput settles at what the other planes
  carry (section 5.2.3). Here a leaf reboots under one transfer, while another transfer, between
  other leaves, should notice nothing. The probes alone must name the leaf.
fabric:
  planes: 4
  leaves: 3
  spines: 2
  hosts_per_leaf: 2
  link_rate: 2.5Mbit
  probing: {interval: 2.3043 rtt}  # at 2.5Mbit, the default of 250 ms
duration: 100 rtt
traffic:
  - {name: on that leaf, pattern: pairs, hosts: [h0, h2]}
  - {name: elsewhere, pattern: pairs, hosts: [h3, h4]}
timeline:
  - {do: switch-reboot, target: p*l0, pick: 1, at: 25 rtt, lasts: 31.25 rtt}
checks:
  - {check: verified}
  # Three planes of four are 75%; finding the fault may cost 5% of that.
  - {check: goodput, job: on that leaf, phase: during, min: 71%, of: before}
  - {check: goodput, job: elsewhere, phase: during, min: 95%, of: before}
  - {check: goodput, job: on that leaf, phase: after, min: 95%, of: before}
  - {check: recovery, max: 10 rtt}
  - {check: health}
  - {check: static-tables}
