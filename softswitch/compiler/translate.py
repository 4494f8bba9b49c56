"""BMv2 JSON to one C file: the program's own parts, set between c/packet.h and c/v1model.h."""

from mrclab.softswitch.compiler.arithmetic import Arithmetic
from mrclab.softswitch.compiler.controls import Controls
from mrclab.softswitch.compiler.document import Json, named, natural
from mrclab.softswitch.compiler.expressions import Expressions
from mrclab.softswitch.compiler.layout import Layout
from mrclab.softswitch.compiler.model import Model
from mrclab.softswitch.compiler.parser import Parser, error_definitions
from mrclab.softswitch.compiler.primitives import Primitives
from mrclab.softswitch.compiler.serialise import Serialiser
from mrclab.softswitch.errors import unsupported

STANDARD_METADATA = (
    "ingress_port",
    "egress_spec",
    "egress_port",
    "instance_type",
    "packet_length",
    "enq_timestamp",
    "ingress_global_timestamp",
    "egress_global_timestamp",
    "mcast_grp",
    "egress_rid",
    "checksum_error",
    "parser_error",
)


def translate(document: Json) -> tuple[Model, str]:
    """The control plane's view of a program, and its C."""
    _check_architecture(document)
    math = Arithmetic()
    layout = Layout(document, math)
    model = Model(document, layout)
    expressions = Expressions(layout, math)
    serialiser = Serialiser(expressions)

    body = [*layout.declarations(), *error_definitions(document), '#include "packet.h"']
    body += _metadata_accessors(expressions)
    body += ["static inline void mark_to_drop(struct packet *p);"]
    body += _preserve_fields(document, layout)
    calculations = {}
    for index, source in enumerate(document.get("calculations", [])):
        calculations[source["name"]] = f"calculation{index}"
        body += serialiser.calculation(f"calculation{index}", source)
    body += serialiser.checksums(document.get("checksums", []), calculations)
    for action in model.actions.values():
        scope = Expressions(layout, math, action.params)
        body += Primitives(scope, model, calculations).function(action)
    body += Parser(layout, math, model, calculations).function(document["parsers"][0])
    pipelines = {pipeline["name"]: pipeline for pipeline in document["pipelines"]}
    controls = Controls(document, expressions, model)
    for name in ("ingress", "egress"):
        body += controls.function(name, named(pipelines, name, "pipeline"))
    body += serialiser.deparser(document["deparsers"][0])

    layout.check_size()
    prologue = [f"#define BIG_WORDS {math.big_words}", '#include "numbers.h"']
    return model, "\n".join([*prologue, *body, '#include "v1model.h"', ""])


def _check_architecture(document: Json) -> None:
    has_metadata = any(header["name"] == "standard_metadata" for header in document["headers"])
    if not has_metadata or len(document["parsers"]) != 1 or len(document["deparsers"]) != 1:
        raise unsupported("architectures other than v1model")
    if externs := document.get("extern_instances"):
        raise unsupported(f"the extern {externs[0]['type']!r}")


def _metadata_accessors(expressions: Expressions) -> list[str]:
    lines = []
    for name in STANDARD_METADATA:
        field = expressions.layout.field(["standard_metadata", name])
        read = expressions.read(field).code()
        write = expressions.write(field, expressions.math.unsigned("value", 64))
        lines.append(f"static inline u64 get_{name}(const struct packet *p) {{ return {read}; }}")
        lines.append(f"static inline void set_{name}(struct packet *p, u64 value) {{ {write} }}")
    return lines


def _preserve_fields(document: Json, layout: Layout) -> list[str]:
    """C that clears a copy's metadata, but for the fields that a field list preserves."""
    lines = ["static void preserve_fields(struct packet *p, const struct phv *from, u64 list) {"]
    for header in layout.headers.values():
        if header.is_metadata:
            lines.append(f"  memset(&{header.code}, 0, sizeof {header.code});")
    for source in document.get("field_lists", []):
        fields = [layout.field(e["value"]) for e in source["elements"] if e["type"] == "field"]
        copies = " ".join(f"{field.code} = from->{field.member};" for field in fields)
        lines.append(f"  if (list == {natural(source['id'], 'a field list id')}) {{ {copies} }}")
    return [*lines, "}"]
