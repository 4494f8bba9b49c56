// Header stacks, a union, a varbit field, lookahead, masks in select, hashes and a checksum.
#include <core.p4>
#include <v1model.p4>

header first_t { bit<8> command; bit<8> status; }
header label_t { bit<3> class; bit<12> value; bit<1> is_last; }
header short_t { bit<8> value; }
header long_t { bit<24> value; }
header_union either_t { short_t short; long_t long; }
header option_t { bit<8> length; varbit<32> content; }
header digest_t { bit<72> text; bit<16> crc16; bit<32> crc32; bit<16> xor16; bit<16> checksum; }

struct headers_t {
    first_t first;
    label_t[3] labels;
    either_t either;
    option_t option;
    digest_t digests;
}
struct metadata_t {}
error { Forbidden }

parser Parse(packet_in packet, out headers_t h, inout metadata_t m, inout standard_metadata_t s) {
    state start {
        packet.extract(h.first);
        verify(h.first.command != 0xff, error.Forbidden);
        transition select(h.first.command) {
            0x10 &&& 0xf0: labels;
            0x20 &&& 0xf0: either;
            0x30: option;
            0x40: digests;
            0x50: skip;
            default: accept;
        }
    }
    state labels {
        packet.extract(h.labels.next);
        transition select(h.labels.last.is_last) { 1: accept; default: labels; }
    }
    state either {
        transition select(packet.lookahead<bit<1>>()) { 0: short; 1: long; }
    }
    state short { packet.extract(h.either.short); transition accept; }
    state long { packet.extract(h.either.long); transition accept; }
    state option {
        packet.extract(h.option, (bit<32>)packet.lookahead<bit<8>>());
        transition accept;
    }
    state digests { packet.extract(h.digests); transition accept; }
    state skip { packet.advance((bit<32>)h.first.status); transition accept; }
}

control Verify(inout headers_t h, inout metadata_t m) {
    apply {
        verify_checksum(
            h.digests.isValid(), { h.digests.text }, h.digests.checksum, HashAlgorithm.csum16);
    }
}

control In(inout headers_t h, inout metadata_t m, inout standard_metadata_t s) {
    apply {
        s.egress_spec = 1;
        bit<8> index = h.first.status;
        h.first.status = 0;
        if (s.parser_error == error.PacketTooShort) { h.first.status = 1; }
        else if (s.parser_error == error.StackOutOfBounds) { h.first.status = 2; }
        else if (s.parser_error == error.HeaderTooShort) { h.first.status = 3; }
        else if (s.parser_error == error.ParserInvalidArgument) { h.first.status = 4; }
        else if (s.parser_error == error.Forbidden) { h.first.status = 5; }
        else if (s.checksum_error == 1) { h.first.status = 6; }

        if (h.first.command == 0x11) {
            h.labels.push_front(1);
            h.labels[0] = { 7, 0x123, 0 };
        } else if (h.first.command == 0x12) {
            h.labels.pop_front(1);
        } else if (h.first.command == 0x13) {
            h.labels[index].value = h.labels[index].value + 1;
        } else if (h.first.command == 0x21) {
            bit<8> value = h.either.short.value;
            h.either.long = { 0xabcd00 | (bit<24>)value };
        } else if (h.first.command == 0x30 && index == 1) {
            h.option.setInvalid();
        } else if (h.digests.isValid()) {
            hash(h.digests.crc16, HashAlgorithm.crc16, 16w0, { h.digests.text }, 32w0x10000);
            hash(h.digests.crc32, HashAlgorithm.crc32, 32w0, { h.digests.text }, 64w0x100000000);
            hash(h.digests.xor16, HashAlgorithm.xor16, 16w0, { h.digests.text }, 32w0x10000);
        }
    }
}

control Out(inout headers_t h, inout metadata_t m, inout standard_metadata_t s) { apply {} }

control Update(inout headers_t h, inout metadata_t m) {
    apply {
        update_checksum(
            h.digests.isValid(), { h.digests.text }, h.digests.checksum, HashAlgorithm.csum16);
    }
}

control Deparse(packet_out packet, in headers_t h) { apply { packet.emit(h); } }

V1Switch(Parse(), Verify(), In(), Out(), Update(), Deparse()) main;
