// Every kind of table, counter and meter, and every way to copy a packet.
#include <core.p4>
#include <v1model.p4>

header ethernet_t { bit<48> destination; bit<48> source; bit<16> type; }
header request_t { bit<8> command; bit<8> note; bit<16> service; bit<128> address; }
struct headers_t { ethernet_t ethernet; request_t request; }
struct metadata_t { @field_list(1) bit<8> kept; bit<8> lost; bit<2> colour; }

enum bit<8> Command {
    ROUTE = 0, FILTER = 1, CONSTANT = 2, METER = 3, RANDOM = 4, TRUNCATE = 5, SUM = 6,
    MULTICAST = 7, CLONE = 8, EGRESS_CLONE = 9, RESUBMIT = 10, RECIRCULATE = 11, FOREVER = 12,
    STAMP = 13
}

parser Parse(packet_in packet, out headers_t h, inout metadata_t m, inout standard_metadata_t s) {
    state start {
        packet.extract(h.ethernet);
        transition select(h.ethernet.type) { 0x88b5: request; default: accept; }
    }
    state request { packet.extract(h.request); transition accept; }
}

control In(inout headers_t h, inout metadata_t m, inout standard_metadata_t s) {
    direct_counter(CounterType.packets_and_bytes) station_hits;
    direct_meter<bit<2>>(MeterType.packets) filter_meter;
    counter(8, CounterType.packets_and_bytes) arrivals;
    meter(4, MeterType.bytes) policer;
    register<bit<128>>(4) sums;

    action drop() { mark_to_drop(s); }
    action forward(bit<9> port) { s.egress_spec = port; }
    action rewrite(bit<9> port, bit<128> address) {
        s.egress_spec = port;
        h.request.address = address;
    }
    action police(bit<9> port) {
        filter_meter.read(m.colour);
        s.egress_spec = port;
        h.request.note = (bit<8>)m.colour;
    }

    table stations {
        key = { h.ethernet.destination: exact @name("destination"); }
        actions = { forward; drop; }
        default_action = drop;
        counters = station_hits;
        size = 4096;
    }
    table routes {
        key = {
            s.ingress_port: exact @name("port");
            h.request.address: lpm @name("address");
        }
        actions = { forward; rewrite; drop; }
        const default_action = drop;
        size = 64;
    }
    table filters {
        key = {
            h.request.address: ternary @name("address");
            h.request.service: range @name("service");
            s.ingress_port: optional @name("port");
        }
        actions = { forward; police; drop; }
        default_action = drop;
        meters = filter_meter;
        size = 4;
    }
    table constants {
        key = { h.request.service: ternary @name("service"); }
        actions = { forward; }
        const entries = {
            0x1234: forward(1);
            0x1200 &&& 0xff00: forward(2);
            _: forward(3);
        }
    }

    apply {
        arrivals.count((bit<32>)s.ingress_port);
        if (!h.request.isValid()) {
            stations.apply();
            exit;
        }
        s.egress_spec = 1;
        bit<8> command = h.request.command;
        bool is_first_pass = s.instance_type == 0;
        if (is_first_pass) {
            m.kept = 0x10;
            m.lost = 0x01;
        }
        if (command == Command.ROUTE) {
            routes.apply();
        } else if (command == Command.FILTER) {
            filters.apply();
        } else if (command == Command.CONSTANT) {
            constants.apply();
        } else if (command == Command.METER) {
            policer.execute_meter((bit<32>)h.request.service, h.request.note);
        } else if (command == Command.RANDOM) {
            random(h.request.note, 10, 13);
        } else if (command == Command.TRUNCATE) {
            truncate((bit<32>)h.request.service);
        } else if (command == Command.SUM) {
            bit<128> sum = 0;
            sums.read(sum, (bit<32>)h.request.service);
            h.request.address = h.request.address + sum;
            sums.write((bit<32>)h.request.service, h.request.address);
        } else if (command == Command.MULTICAST) {
            s.mcast_grp = h.request.service;
        } else if (command == Command.CLONE) {
            clone_preserving_field_list(CloneType.I2E, (bit<32>)h.request.service, 1);
            h.request.address = 0;
        } else if (command == Command.RESUBMIT && is_first_pass) {
            resubmit_preserving_field_list(1);
        } else if (command == Command.STAMP) {
            h.request.address = (bit<128>)s.ingress_global_timestamp;
        }
        if (!is_first_pass) {
            h.request.note = m.kept | m.lost;
        }
    }
}

control Out(inout headers_t h, inout metadata_t m, inout standard_metadata_t s) {
    apply {
        if (!h.request.isValid()) {
            exit;
        }
        if (s.instance_type == 1 || s.instance_type == 2) {
            h.request.note = m.kept | m.lost;
        } else if (h.request.command == Command.MULTICAST) {
            h.request.note = (bit<8>)s.egress_rid;
        } else if (h.request.command == Command.EGRESS_CLONE) {
            h.request.address = 0;
            clone_preserving_field_list(CloneType.E2E, (bit<32>)h.request.service, 1);
        } else if (h.request.command == Command.RECIRCULATE && h.request.service != 0) {
            h.request.service = h.request.service - 1;
            h.request.address = h.request.address << 8;
            recirculate_preserving_field_list(1);
        } else if (h.request.command == Command.FOREVER) {
            recirculate_preserving_field_list(1);
        }
    }
}

control NoChecksum(inout headers_t h, inout metadata_t m) { apply {} }
control Deparse(packet_out packet, in headers_t h) { apply { packet.emit(h); } }

V1Switch(Parse(), NoChecksum(), In(), Out(), NoChecksum(), Deparse()) main;
