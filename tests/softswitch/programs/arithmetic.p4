// The same operations at widths on both sides of 64 and 128 bits, signed and unsigned.
#include <core.p4>
#include <v1model.p4>

header request_t { bit<8> operation; bit<8> amount; }
#define OPERANDS(N) header operands##N##_t { bit<N> a; bit<N> b; bit<(8 - 2 * N % 8)> padding; }
OPERANDS(13)
OPERANDS(64)
OPERANDS(67)
OPERANDS(128)
OPERANDS(201)

struct headers_t {
    request_t request;
    operands13_t w13;
    operands64_t w64;
    operands67_t w67;
    operands128_t w128;
    operands201_t w201;
}
struct metadata_t {}

parser Parse(packet_in packet, out headers_t h, inout metadata_t m, inout standard_metadata_t s) {
    state start {
        packet.extract(h.request);
        packet.extract(h.w13);
        packet.extract(h.w64);
        packet.extract(h.w67);
        packet.extract(h.w128);
        packet.extract(h.w201);
        transition accept;
    }
}

#define AT_EACH_WIDTH(F) { \
    h.w13.a = F(13, h.w13.a, h.w13.b); h.w64.a = F(64, h.w64.a, h.w64.b); \
    h.w67.a = F(67, h.w67.a, h.w67.b); h.w128.a = F(128, h.w128.a, h.w128.b); \
    h.w201.a = F(201, h.w201.a, h.w201.b); }

#define RING(N, a, b) (a * b - (a ^ ~b) + (a | b))
#define SHIFTS(N, a, b) ((a << h.request.amount) ^ (b >> h.request.amount))
#define SIGNED_SHIFT(N, a, b) (bit<N>)((int<N>)a >> h.request.amount)
#define SATURATE(N, a, b) ((a |+| b) ^ (a |-| b))
#define SIGNED_SATURATE(N, a, b) (bit<N>)((int<N>)a |-| (int<N>)b)
#define ORDER(N, a, b) (bit<N>)((bit<1>)(a < b) ++ (bit<1>)((int<N>)a <= (int<N>)b))

control In(inout headers_t h, inout metadata_t m, inout standard_metadata_t s) {
    apply {
        s.egress_spec = 1;
        if (h.request.operation == 0) AT_EACH_WIDTH(RING)
        if (h.request.operation == 1) AT_EACH_WIDTH(SHIFTS)
        if (h.request.operation == 2) AT_EACH_WIDTH(SIGNED_SHIFT)
        if (h.request.operation == 3) AT_EACH_WIDTH(SATURATE)
        if (h.request.operation == 4) AT_EACH_WIDTH(SIGNED_SATURATE)
        if (h.request.operation == 5) AT_EACH_WIDTH(ORDER)
    }
}

control Out(inout headers_t h, inout metadata_t m, inout standard_metadata_t s) { apply {} }
control NoChecksum(inout headers_t h, inout metadata_t m) { apply {} }
control Deparse(packet_out packet, in headers_t h) { apply { packet.emit(h); } }

V1Switch(Parse(), NoChecksum(), In(), Out(), NoChecksum(), Deparse()) main;
