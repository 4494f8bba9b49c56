summary: Debian's ib_write_bw goes on through a cut link and a spine's reboot. The report has its table.
duration: 60s
traffic:
  - {name: server, pattern: command, hosts: h5, command: ib_write_bw -D 8 --report_gbits}
  - {name: client, pattern: command, hosts: h0, command: ib_write_bw -D 8 --report_gbits h5, start: 1s}
timeline:  # perftest needs about 1.5 s to start, and then measures the middle 4 s of its 8
  - {do: link-down, target: p0l0-p0s1, at: 5s, lasts: 3s}
  - {do: switch-reboot, target: p2s3, at: 6s, lasts: 2s}
