version: 1
fabric: tiny
duration: 60 frames
traffic:
  - {pattern: pairs, hosts: [h0, h1]}
timeline:
  - {do: link-down, target: p0l0-p0s0, at: 10 frames}
checks:
  - {check: failover, max: 5 rtt}
