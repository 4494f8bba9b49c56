version: 1
name: step-marking
summary: Marking on the last hop, against trimming alone.
claim: >
  The stock switch never marks on the last hop, so the senders of an incast slow down only when
  their packets are trimmed. With a mark there too, they slow down sooner: far fewer packets are
  trimmed, and the receiver's link stays full.
fabric:
  {planes: 1, leaves: 2, spines: 4, hosts_per_leaf: 3, link_rate: 2.5Mbit,
   program: ., hook: "hook.py:entries"}
duration: 600 frames
warm_up: 20 rtt
traffic:
  - {pattern: incast, hosts: [h3, h4, h5, h0]}
runs:
  - {name: step marking}
  - {name: stock, set: {program: null, hook: null}}
checks:
  - {check: verified}
  - {check: goodput, min: 90%, of: line-rate}
  - {check: trims, max: 50%, of: stock}
