# Every key that a fabric file of this release has.
version: 1
planes: 2
leaves: 3
spines: 3
hosts_per_leaf: 2
link_rate: 2.5Mbit
mtu: 2048
host_rate: 2.5 Mb/s
spine_rate: 2Mbit
link_rates: {p0l0-p0s0: 1Mbit}
missing_links: [p1l2-p1s2]
link_delay: 1us
udp_port: 4971
queue: {frames: 10, control: 8KiB, trimming: true, ecn: true, ecn_min: 30%, ecn_max: 0.9}
transport:
  kind: mrc
  path_policy: algorithms.py:FewestPackets
  congestion_control: algorithms.py:Halving
  failover: true
  active_paths: 6
  qps: 2
  receive_window: 4
  max_imm: 16
  timeout: 20
  retry_linear: 5
  retry_exponential: 20
  give_up: 1min
  convergence: 200 frames
probing: {enabled: true, interval: 10 frames}
program: program
hook: hook.py:entries
