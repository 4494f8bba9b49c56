version: 1
summary: A path that loses a little is found and left.
claim: >
  The paper makes one of a few active paths lose packets. The sender replaces it with a backup at
  once, and throughput stays at line rate (section 5.2.4). Here each plane has two active paths
  and two backups, and a link under an active one begins to lose a tenth of its frames. It carried
  an eighth of the data; it should carry almost none, and the probes should name it.
fabric:
  planes: 4
  leaves: 2
  spines: 4
  hosts_per_leaf: 2
  link_rate: 2.5Mbit
  transport: {active_paths: 8}
  probing: {interval: 2.3043 rtt}  # at 2.5Mbit, the default of 250 ms
duration: 150 rtt
traffic:
  - {name: transfer, pattern: pairs, hosts: [h0, leaf1]}
timeline:
  # Denying two spines at the start makes them the backups, so that the fault meets traffic.
  - {do: deny, target: [p0s2, p0s3], lasts: 2.5 rtt}
  - {do: link-loss, target: p0l0-p0s0, loss: 10%, at: 18.75 rtt}
checks:
  - {check: verified}
  - {check: paths-retired, phase: during, min: 1}
  - {check: faulty-path-use, phase: before, min: 10%}
  - {check: faulty-path-use, phase: during, max: 2%}
  - {check: goodput, phase: during, min: 95%, of: before}
  - {check: health}
