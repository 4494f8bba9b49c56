# An mrclab drill. Run it with `mrclab drill THIS-FILE`, and add --sim to simulate it.
# Times are like 2s, 300 frames or 20 rtt; the last two scale with the link rate.
version: 1
summary: A training job rides out a dead link and a spine's reboot.

# A preset such as small, a fabric file, or a fabric's keys as here.
fabric:
  planes: 4
  leaves: 2
  spines: 4
  hosts_per_leaf: 1
  link_rate: 2.5Mbit

duration: 900 frames

traffic:
  # pairs, ring, permutation, incast, all-to-all, all-reduce, training or command
  - pattern: training
    hosts: [h0, leaf1]    # leaf1 is the first host on that leaf; default: every host
    size: 512KiB          # what each host brings to a step
    compute: 20 frames    # work before each step's exchange

timeline:
  # link-down, link-loss, link-up, switch-reboot, switch-stop, switch-hang, switch-start,
  # deny, allow or repair
  - do: link-down
    target: p0l0-p0s1
    at: 200 frames
    lasts: 200 frames     # leave it out, and the link stays down
  - do: switch-reboot
    target: p*s*          # a * stands for any number...
    pick: 1               # ...and --seed decides which of them it is
    at: 450 frames
    lasts: 100 frames

# To run the baseline beside MRC, add these. A check judges the first run unless it has `run`.
# runs:
#   - {name: mrc}
#   - {name: roce, set: {transport.kind: roce}}

checks:
  # docs/drills.md describes every kind of check.
  - check: verified
  - check: failover
    max: 8 rtt
  - check: step-time
    phase: after          # whole, before, during or after the faults
    max: 110%
    of: before            # or line-rate, or another run; without it, give a limit like 900ms
  - check: static-tables
