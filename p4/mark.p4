// ECN: the chance of a mark rises evenly from none to all across the port's marking span.
const bit<2> ECN_NOT_CAPABLE = 0;
const bit<2> ECN_CONGESTED = 3;

control Mark(inout headers_t hdr, inout metadata_t meta) {
    apply {
        if (!meta.is_control && hdr.ipv6.ecn != ECN_NOT_CAPABLE && meta.backlog > meta.mark_from) {
            bit<8> draw;
            random(draw, 0, 255);
            if (meta.backlog - meta.mark_from > (meta.mark_span >> 8) * (time_t)draw) {
                hdr.ipv6.ecn = ECN_CONGESTED;
                meta.marked = true;
            }
        }
    }
}
