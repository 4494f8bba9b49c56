"""Fields back into bytes, as C: the deparser, hash inputs and checksums."""

from mrclab.softswitch.compiler.arithmetic import Value, constant
from mrclab.softswitch.compiler.document import Json, bit_width, hex_number, named
from mrclab.softswitch.compiler.expressions import Expressions
from mrclab.softswitch.compiler.layout import Field, Header
from mrclab.softswitch.errors import unsupported

ALGORITHMS = {
    "crc16": "hash_crc16",
    "crc16_custom": "hash_crc16",
    "crc32": "hash_crc32",
    "crc32_custom": "hash_crc32",
    "crcCCITT": "hash_ccitt",
    "csum16": "hash_csum16",
    "cksum16": "hash_csum16",
    "xor16": "hash_xor16",
    "identity": "hash_identity",
}
MAX_SERIALISED_BYTES = 65536


class Serialiser:
    """The C that it writes appends to the bytes at `to`, of which `at` bits are filled."""

    def __init__(self, expressions: Expressions) -> None:
        self._expressions = expressions
        self._layout = expressions.layout

    def deparser(self, source: Json) -> list[str]:
        if source.get("primitives"):
            raise unsupported("statements other than emit in a deparser")
        headers = [self._layout.header(name) for name in source["order"]]
        lines = [
            f"#define MAX_HEADER_BYTES {_checked_size(sum(h.max_bytes for h in headers))}",
            "static size_t deparse(const struct packet *p, u8 *start) {",
            "  u8 *to = start;",
        ]
        for header in headers:
            emit = f"size_t at = 0; {self._header(header)} to += at / 8;"
            lines.append(f"  if ({header.valid}) {{ {emit} }}")
        return [*lines, "  return to - start;", "}"]

    def calculation(self, function: str, source: Json) -> list[str]:
        if source["algo"] not in ALGORITHMS:
            raise unsupported(f"the hash algorithm {source['algo']!r}")
        steps, size, payload = [], 0, "0"
        for part in source["input"]:
            if part["type"] == "payload":
                payload = "p->rest_length"
            else:
                step, max_bytes = self._input(part)
                steps.append(f"  {step}")
                size += max_bytes
        message = f"(struct message){{to, (at + 7) / 8, p->rest, {payload}}}"
        return [
            f"static inline u64 {function}(const struct packet *p) {{",
            f"  u8 to[{_checked_size(size)} + STORE_SLACK]; size_t at = 0;",
            *steps,
            f"  return {ALGORITHMS[source['algo']]}({message});",
            "}",
        ]

    def checksums(self, sources: Json, calculations: dict[str, str]) -> list[str]:
        expressions = self._expressions
        verify = ["static inline int checksums_fail(const struct packet *p) {"]
        update = ["static inline void update_checksums(struct packet *p) {"]
        for source in sources:
            if source["type"] != "generic":
                raise unsupported(f"checksums of type {source['type']!r}")
            function = named(calculations, source["calculation"], "calculation")
            result = expressions.math.unsigned(f"{function}(p)", 64)
            target = self._layout.field(source["target"])
            wanted = expressions.test(source["if_cond"]) if source.get("if_cond") else "1"
            if source.get("verify", True):
                present = self._layout.header(source["target"][0]).valid
                differs = expressions.math.compare("!=", expressions.bits(target), result).code()
                verify.append(f"  if ({present} && {wanted} && {differs}) return 1;")
            if source.get("update", True):
                update.append(f"  if ({wanted}) {{ {expressions.write(target, result)} }}")
        return [*verify, "  return 0;", "}", *update, "}"]

    def _input(self, part: Json) -> tuple[str, int]:
        """C that appends one input of a hash, and the most bytes that it can add."""
        if part["type"] == "hexstr":
            width = bit_width(part["bitwidth"], "a constant")
            return self._value(constant(hex_number(part["value"])), width), width // 8 + 1
        if part["type"] == "header":
            header = self._layout.header(part["value"])
            return f"if ({header.valid}) {{ {self._header(header)} }}", header.max_bytes
        if part["type"] == "field":
            header, field = self._layout.header(part["value"][0]), self._layout.field(part["value"])
            return f"if ({header.valid}) {{ {self._field(field)} }}", field.width // 8 + 1
        raise unsupported(f"a hash input of type {part['type']!r}")

    def _header(self, header: Header) -> str:
        return " ".join(self._field(field) for field in header.fields.values())

    def _field(self, field: Field) -> str:
        if field.is_varbit:
            return f"STORE_VARBIT(to, at, {field.code}); at += 8 * {field.code}.length;"
        return self._value(self._expressions.bits(field), field.width)

    def _value(self, value: Value, width: int) -> str:
        math = self._expressions.math
        ctype = math.ctype(width)
        return f"store_{ctype.name}(to, at, {width}, {math.stored(value, width)}); at += {width};"


def _checked_size(size: int) -> int:
    if size > MAX_SERIALISED_BYTES:
        raise unsupported(f"over {MAX_SERIALISED_BYTES} bytes of headers, or of input to a hash")
    return size
