version: 1
summary: One NIC port fails and peers are told; the job slows by no more than that port's share.
claim: >
  A NIC that loses a port tells its peers, they leave that plane, and throughput falls by the
  port's share until it is back (sections 5.1 and 5.2.2). Here one of the receiver's four ports
  goes down. The sender cannot see that, so it has to be told: sooner than the three round trips
  and more that unanswered probes would take.
fabric:
  planes: 4
  leaves: 2
  spines: 4
  hosts_per_leaf: 1
  link_rate: 2.5Mbit
  probing: {interval: 2.3043 rtt}  # at 2.5Mbit, the default of 250 ms
duration: 100 rtt
traffic:
  - {name: transfer, pattern: pairs, hosts: [leaf1, h0]}
timeline:
  - {do: link-down, target: h0-p*l0, pick: 1, at: 25 rtt, lasts: 37.5 rtt}
checks:
  - {check: verified}
  - {check: failover, max: 2 rtt}
  # Three ports of four are 75%; finding the fault may cost 5% of that.
  - {check: goodput, phase: during, min: 71%, of: before}
  - {check: goodput, phase: after, min: 95%, of: before}
  - {check: recovery, max: 10 rtt}
  - {check: health}
