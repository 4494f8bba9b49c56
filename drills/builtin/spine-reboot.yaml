version: 1
summary: Four spines reboot in turn, unannounced, and the job goes on.
claim: >
  Four spines had to be rebooted during one of the paper's training jobs, and throughput dipped
  only while senders mapped out the dead paths (sections 5.1 and 5.2.3). Here four spines, drawn
  from the seed, lose power in turn and boot with no program. The controller installs each as at
  any boot, and writes to no other switch.
fabric: {planes: 4, leaves: 2, spines: 4, hosts_per_leaf: 1, link_rate: 2.5Mbit}
duration: 143.75 rtt
traffic:
  - {pattern: training, hosts: [h0, leaf1], size: 4 bdp, compute: 2.5 rtt}
timeline:
  - do: switch-reboot
    target: p*s*
    pick: 1
    at: 27.5 rtt
    lasts: 12.5 rtt
    every: 20 rtt
    repeat: 4
checks:
  - {check: verified}
  # A packet is overdue after 2.5 round trips, and the last one lost may follow the first by one.
  - {check: failover, max: 5 rtt}
  - {check: recovery, max: 15 rtt}
  # Each reboot may cost one step a retransmission, which takes about four round trips.
  - {check: step-time, phase: during, max: 125%, of: before}
  # A lasting effect moves the median, and one hiccup of a busy machine does not.
  - {check: median-step, phase: after, max: 105%, of: before}
  - {check: stall, max: 8 rtt}
  - {check: static-tables}
