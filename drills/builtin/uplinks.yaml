version: 1
summary: Twenty leaf-spine links fail in turn, and eight flap at once (the paper's figures 9c and 9d).
claim: >
  A transfer is sprayed over so many paths that losing leaf-spine links costs it next to nothing,
  whether twenty fail one after another or eight flap together (section 5.2.2). Here two hosts
  write to each other across the spines. The links are drawn from the seed, and every plane keeps
  one spine.
fabric: {planes: 4, leaves: 2, spines: 8, hosts_per_leaf: 1, link_rate: 2.5Mbit}
duration: 120 rtt
traffic:
  - {name: both ways, pattern: pairs, hosts: [h0, h1, h1, h0]}
timeline:
  - do: link-down
    target: &links
      [p*l0-p*s1, p*l0-p*s2, p*l0-p*s3, p*l0-p*s4, p*l0-p*s5, p*l0-p*s6, p*l0-p*s7]
    pick: 1
    at: 15 rtt
    every: 5 rtt
    repeat: 20
runs:
  - {name: in turn}
  - name: eight at once
    set:
      duration: 70 rtt
      timeline: [{do: link-down, target: *links, pick: 8, at: 15 rtt, lasts: 35 rtt}]
checks:
  - {check: verified}
  - {check: paths-retired, min: 40}  # twenty paths, from each end
  - {check: goodput, phase: during, min: 90%, of: before}
  - {check: goodput, run: eight at once, phase: during, min: 90%, of: before}
  - {check: goodput, run: eight at once, phase: after, min: 95%, of: before}
