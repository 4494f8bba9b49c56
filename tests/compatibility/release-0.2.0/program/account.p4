// Carries a frame's fate out, and counts it: received = sent + dropped, always.
// The counters are of frames, since v1model would count a trimmed one at its full length.
control Account(in metadata_t meta, inout standard_metadata_t std) {
    counter(PORTS, CounterType.packets) received;
    counter(PORTS, CounterType.packets) sent;
    counter(PORTS, CounterType.packets) marked;
    counter(PORTS, CounterType.packets) trimmed;
    counter(DROP_REASONS, CounterType.packets) dropped;

    apply {
        received.count((bit<32>)std.ingress_port);
        if (meta.fate == FORWARD || meta.fate == TRIM) {
            std.egress_spec = meta.port;
            sent.count((bit<32>)meta.port);
            if (meta.marked) {
                marked.count((bit<32>)meta.port);
            }
            if (meta.fate == TRIM) {
                trimmed.count((bit<32>)meta.port);
            }
        } else {
            mark_to_drop(std);
            dropped.count((bit<32>)meta.fate);
        }
    }
}
