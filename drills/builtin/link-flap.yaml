version: 1
summary: Leaf-spine links flap under a training loop, with no lasting effect.
claim: >
  Links between leaves and spines flap all the time in a large cluster, and the paper finds that
  this has almost no effect on training (sections 5.1 and 5.2.2). Here three links, drawn from
  the seed, go down and up in turn under a synchronous training loop. Nobody tells the hosts and
  no table changes: senders must notice the loss, leave those paths, and come back to them.
fabric: {planes: 4, leaves: 2, spines: 4, hosts_per_leaf: 1, link_rate: 2.5Mbit}
duration: 125 rtt
traffic:
  - {pattern: training, hosts: [h0, leaf1], size: 4 bdp, compute: 2.5 rtt}
timeline:
  - do: link-down
    target: p*l0-p*s*
    pick: 1
    at: 27.5 rtt
    lasts: 18.75 rtt
    every: 20 rtt
    repeat: 3
    jitter: 1.25 rtt
checks:
  - {check: verified}
  # A packet is overdue after 2.5 round trips, and the last one lost may follow the first by one.
  - {check: failover, max: 5 rtt}
  - {check: recovery, max: 15 rtt}
  # Each flap may cost one step a retransmission, which takes about four round trips.
  - {check: step-time, phase: during, max: 125%, of: before}
  # A lasting effect moves the median, and one hiccup of a busy machine does not.
  - {check: median-step, phase: after, max: 105%, of: before}
  - {check: stall, max: 8 rtt}
  - {check: paths-retired, min: 3}
  - {check: static-tables}
