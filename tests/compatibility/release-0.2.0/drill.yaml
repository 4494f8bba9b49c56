# Every key, action and check that a simulated drill of this release has.
version: 1
name: everything
summary: Each kind of traffic, action and check.
claim: A file that this release ran goes on running.
fabric: {planes: 2, leaves: 3, spines: 3, hosts_per_leaf: 2, link_rate: 2.5Mbit, mtu: 1024}
duration: 900 frames
warm_up: 4 rtt
settle: 5 rtt
traffic:
  - {name: bulk, pattern: pairs, hosts: [h0, h2]}
  - {name: ring, pattern: ring, hosts: [h1, h3, h5], size: 8KiB}
  - {name: shuffle, pattern: permutation, size: 4KiB, start: 20 frames}
  - {name: incast, pattern: incast, hosts: [h3, h5, h1], start: 40 frames, lasts: 30 frames}
  - {name: exchange, pattern: all-to-all, hosts: [h1, h3, h5], size: 8KiB, steps: 2}
  - {name: sum, pattern: all-reduce, hosts: [h1, h3], size: 8KiB, steps: 2}
  - {name: train, pattern: training, hosts: [leaf2, h3], size: 8KiB, compute: 10 frames}
timeline:
  - {do: link-down, target: p0l0-p0s0, at: 150 frames}
  - {do: link-up, target: p0l0-p0s0, at: 400 frames}
  - {do: link-loss, target: [p1l0-p1s1], at: 420 frames, lasts: 20 frames, loss: 10%, one_way: true}
  - {do: switch-reboot, target: p*s2, pick: 1, at: 450 frames, lasts: 10 frames, repeat: 2,
     every: 30 frames, jitter: 5 frames}
  - {do: switch-stop, target: p1s0, at: 520 frames}
  - {do: switch-start, target: p1s0, at: 540 frames}
  - {do: switch-hang, target: p0s1, at: 560 frames}
  - {do: repair, at: 580 frames}
  - {do: deny, target: p1s1, at: 600 frames}
  - {do: allow, target: p1s1, at: 620 frames}
runs:
  - {name: mrc}
  - {name: roce, set: {transport.kind: roce}}
checks:
  - {check: verified, run: mrc}
  - {check: static-tables}
  - {check: goodput, name: bulk rate, job: bulk, phase: after, min: 50%, of: before}
  - {check: goodput, job: bulk, min: 30%, max: 100%, of: line-rate}
  - {check: goodput, since: 100 frames, until: 800 frames, min: 80%, of: roce}
  - {check: fairness, job: incast, min: 10%}
  - {check: stall, max: 100 rtt}
  - {check: failover, max: 50 rtt}
  - {check: recovery, max: 50 rtt}
  - {check: step-time, job: train, max: 5s}
  - {check: median-step, job: train, max: 5s}
  - {check: slowest-step, job: train, max: 5s}
  - {check: steps, job: train, min: 3}
  - {check: paths-retired, min: 1}
  - {check: trims, max: 1000}
  - {check: resends, min: 1}
  - {check: faulty-path-use, max: 100%}
  - {check: health, at: 390 frames, names: [p0l0-p0s0]}
