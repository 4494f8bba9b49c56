// The End behaviour of RFC 9800 with the NEXT-CSID flavour: consume this switch's own
// uSID, then look the next one up. Both tables are written once, when the switch boots.
control Segments(inout headers_t hdr, inout metadata_t meta) {
    direct_counter(CounterType.packets_and_bytes) own_segment_hits;
    direct_counter(CounterType.packets_and_bytes) route_hits;

    action refuse(fate_t reason) {
        meta.fate = reason;
    }

    action shift() {
        hdr.ipv6.active = hdr.ipv6.next;
        hdr.ipv6.next = hdr.ipv6.later[63:48];
        hdr.ipv6.later = hdr.ipv6.later << 16;
    }

    table own_segment {
        key = {
            hdr.ipv6.block: exact @name("block");
            hdr.ipv6.active: exact @name("usid");
        }
        actions = { shift; @defaultonly refuse; }
        const default_action = refuse(DROP_NOT_MY_SEGMENT);
        counters = own_segment_hits;
        size = 16;
    }

    action forward(port_t port, mac_t source, mac_t destination) {
        meta.fate = FORWARD;
        meta.port = port;
        hdr.ethernet.source = source;
        hdr.ethernet.destination = destination;
        hdr.ipv6.hop_limit = hdr.ipv6.hop_limit - 1;
    }

    table route {
        key = {
            hdr.ipv6.block: exact @name("block");
            hdr.ipv6.active: exact @name("usid");
        }
        actions = { forward; @defaultonly refuse; }
        const default_action = refuse(DROP_NO_ROUTE);
        counters = route_hits;
        size = PORTS;
    }

    apply {
        if (own_segment.apply().hit) {
            if (hdr.ipv6.hop_limit <= 1) {
                refuse(DROP_HOP_LIMIT);
            } else {
                route.apply();
            }
        }
    }
}
