// Keeps a histogram of each port's queue: every frame that joins one is counted under the depth
// that it makes. Unlike a high-water mark it needs no reset, since the difference between two
// readings holds just the depths that were met between them. No frame is changed.
const bit<32> DEPTH_ROWS = 128;
const bit<32> FINE_ROWS = 96;
const bit<128> HALF_A_STEP = 128w1 << 95;

control Depth(in metadata_t meta) {
    // A row has a cell for each port, so the rows that no queue reaches are never touched.
    counter(DEPTH_ROWS * PORTS, CounterType.packets) depths;
    direct_counter(CounterType.packets_and_bytes) depth_scale_hits;

    // P4 cannot divide, so `per_step` is 2^96 over the time that one step of the scale takes to
    // drain. A fine row is one step, to the nearest. Only trimmed headers and control frames
    // outgrow those, into rows of 2^`coarse` steps.
    action count_depth(bit<96> per_step, bit<8> coarse) {
        time_t depth = meta.backlog + (time_t)meta.sent_bytes * meta.byte_time;
        bit<32> steps = (bit<32>)(((bit<128>)depth * (bit<128>)per_step + HALF_A_STEP) >> 96);
        bit<32> above = steps |-| FINE_ROWS;
        bit<32> row = steps - above + (above >> coarse);
        depths.count(row * PORTS + (bit<32>)meta.port);
    }

    table depth_scale {
        key = { meta.port: exact @name("port"); }
        actions = { count_depth; @defaultonly NoAction; }
        const default_action = NoAction();
        counters = depth_scale_hits;
        size = PORTS;
    }

    apply {
        depth_scale.apply();
    }
}
