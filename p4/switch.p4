// An MRC fabric switch: SRv6 micro-segment forwarding on static tables, with ECN and trimming.
#include <core.p4>
#include <v1model.p4>

#include "headers.p4"
#include "parser.p4"
#include "segments.p4"
#include "classify.p4"
#include "queue.p4"
#include "depth.p4"
#include "mark.p4"
#include "trim.p4"
#include "account.p4"

control Forward(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    Segments() segments;
    Classify() classify;
    Queue() queue;
    Depth() depth;
    Mark() mark;
    Trim() trim;
    Account() account;

    apply {
        // A frame is dropped unless a control finds it a way on.
        meta.fate = DROP_NOT_IPV6;
        if (hdr.ipv6.isValid()) {
            segments.apply(hdr, meta);
        }
        if (meta.fate == FORWARD) {
            classify.apply(hdr, meta);
            queue.apply(meta, std);
        }
        if (meta.fate == FORWARD || meta.fate == TRIM) {
            depth.apply(meta);
        }
        if (meta.fate == FORWARD) {
            mark.apply(hdr, meta);
        } else if (meta.fate == TRIM) {
            trim.apply(hdr, meta);
        }
        account.apply(meta, std);
    }
}

// Everything happens in ingress, where a packet can be trimmed before it has waited.
control NoEgress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    apply { }
}

// IPv6 has no header checksum, and the ICRC does not cover the outer header.
control NoChecksum(inout headers_t hdr, inout metadata_t meta) {
    apply { }
}

V1Switch(Parse(), NoChecksum(), Forward(), NoEgress(), NoChecksum(), Deparse()) main;
