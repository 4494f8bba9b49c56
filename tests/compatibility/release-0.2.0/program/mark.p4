// Another marking rule, in place of mark.p4: every frame that finds more than a threshold
// queued is marked, as in DCTCP. hook.py sets one for each port, the last hop included.
const bit<2> ECN_NOT_CAPABLE = 0;
const bit<2> ECN_CONGESTED = 3;

control Mark(inout headers_t hdr, inout metadata_t meta) {
    action mark_above(time_t threshold) {
        meta.mark_from = threshold;
    }

    table step_marking {
        key = { meta.port: exact @name("port"); }
        actions = { mark_above; }
        size = PORTS;
    }

    apply {
        step_marking.apply();
        if (!meta.is_control && hdr.ipv6.ecn != ECN_NOT_CAPABLE && meta.backlog > meta.mark_from) {
            hdr.ipv6.ecn = ECN_CONGESTED;
            meta.marked = true;
        }
    }
}
