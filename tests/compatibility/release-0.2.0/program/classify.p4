// Sorts frames by DSCP. One that is not listed is data that must not be trimmed.
control Classify(in headers_t hdr, inout metadata_t meta) {
    direct_counter(CounterType.packets_and_bytes) traffic_class_hits;

    action trimmable() {
        meta.may_trim = true;
    }

    action high_priority() {
        meta.is_control = true;
    }

    table traffic_class {
        key = { hdr.ipv6.dscp: exact @name("dscp"); }
        actions = { trimmable; high_priority; @defaultonly NoAction; }
        const default_action = NoAction();
        counters = traffic_class_hits;
        size = 64;
    }

    apply {
        traffic_class.apply();
    }
}
