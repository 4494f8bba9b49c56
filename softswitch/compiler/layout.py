"""Where a program's headers and metadata live in the generated C's `struct packet *p`."""

from dataclasses import dataclass, field

from mrclab.softswitch.compiler.arithmetic import Arithmetic
from mrclab.softswitch.compiler.document import Json, bit_width, named, natural
from mrclab.softswitch.errors import UnsupportedProgram, unsupported

VALID = "$valid$"
SOLE = ""
MAX_HEADER_BYTES = 16384
MAX_PACKET_BYTES = 256 << 10  # struct packet lives on the stack


@dataclass(frozen=True)
class Field:
    name: str
    member: str  # its path inside struct phv, the packet header vector
    width: int  # in bits; of a varbit field, the greatest
    signed: bool = False
    is_varbit: bool = False

    @property
    def code(self) -> str:
        return f"p->phv.{self.member}"


@dataclass(eq=False)
class Header:
    name: str
    member: str
    type_index: int
    is_metadata: bool
    fields: dict[str, Field]
    siblings: list["Header"] = field(default_factory=list)  # the other members of its union

    @property
    def code(self) -> str:
        return f"p->phv.{self.member}"

    @property
    def valid(self) -> str:
        return "1" if self.is_metadata else f"{self.code}.valid"

    @property
    def varbit(self) -> Field | None:
        return next((each for each in self.fields.values() if each.is_varbit), None)

    @property
    def fixed_bytes(self) -> int:
        return sum(each.width for each in self.fields.values() if not each.is_varbit) // 8

    @property
    def max_bytes(self) -> int:
        return (sum(each.width for each in self.fields.values()) + 7) // 8

    @property
    def length(self) -> str:
        """C for the bytes that it takes on the wire just now."""
        varbit = self.varbit
        return f"({self.fixed_bytes} + {varbit.code}.length)" if varbit else str(self.fixed_bytes)

    def field(self, name: Json) -> Field:
        if name == VALID:
            return Field(f"{self.name}.{VALID}", f"{self.member}.valid", 1)
        return named(self.fields, name, f"{self.name}'s field")

    def make_valid(self) -> str:
        others = "".join(f" {sibling.code}.valid = 0;" for sibling in self.siblings)
        return f"{self.code}.valid = 1;{others}"


HeaderUnion = dict[str, Header]
"""By member name. Where a union may stand, a plain header is one with the one member SOLE."""


@dataclass(frozen=True)
class Stack:
    """A stack of unions. In a header stack, each has the one member SOLE."""

    index: int
    elements: list[HeaderUnion]

    @property
    def next(self) -> str:
        """C for the stack's nextIndex."""
        return f"p->phv.next[{self.index}]"


class Layout:
    def __init__(self, document: Json, math: Arithmetic) -> None:
        self._math = math
        self._types = {
            source["name"]: (index, source) for index, source in enumerate(document["header_types"])
        }
        by_id = {
            source["id"]: self._header(index, source)
            for index, source in enumerate(document["headers"])
        }
        self.headers = {header.name: header for header in by_id.values()}

        members = {
            source["name"]: [name for name, _ in source["headers"]]
            for source in document.get("header_union_types", [])
        }
        self.unions: dict[str, HeaderUnion] = {}
        unions_by_id = {}
        for source in document.get("header_unions", []):
            headers = [by_id[number] for number in source["header_ids"]]
            for header in headers:
                header.siblings = [other for other in headers if other is not header]
            union = dict(zip(members[source["union_type"]], headers, strict=True))
            self.unions[source["name"]] = unions_by_id[source["id"]] = union

        stacks = {
            source["name"]: [{SOLE: by_id[number]} for number in source["header_ids"]]
            for source in document.get("header_stacks", [])
        } | {
            source["name"]: [unions_by_id[number] for number in source["header_union_ids"]]
            for source in document.get("header_union_stacks", [])
        }
        self.stacks = {name: Stack(index, stacks[name]) for index, name in enumerate(stacks)}

    def header(self, name: Json) -> Header:
        return named(self.headers, name, "header")

    def stack(self, name: Json) -> Stack:
        return named(self.stacks, name, "stack")

    def field(self, reference: Json) -> Field:
        header, name = reference
        return self.header(header).field(name)

    def declarations(self) -> list[str]:
        lines = []
        for index, header in {each.type_index: each for each in self.headers.values()}.items():
            members = " ".join(self._declaration(each) for each in header.fields.values())
            lines.append(f"struct t{index} {{ u64 valid; {members} }};")
        members = " ".join(f"struct t{h.type_index} {h.member};" for h in self.headers.values())
        return [*lines, f"struct phv {{ {members} u32 next[{len(self.stacks) + 1}]; }};"]

    def check_size(self) -> None:
        """Call it last, when it is known how large a field of over 128 bits is."""
        fields = [each for header in self.headers.values() for each in header.fields.values()]
        big = 8 * self._math.big_words
        sizes = (f.width // 8 + 16 if f.is_varbit or f.width <= 128 else big for f in fields)
        if sum(sizes) + 16 * len(self.headers) > MAX_PACKET_BYTES:
            raise unsupported(f"over {MAX_PACKET_BYTES >> 10} KiB of headers and metadata")

    def _declaration(self, declared: Field) -> str:
        name = declared.member.partition(".")[2]
        if declared.is_varbit:
            return f"struct {{ u32 length; u8 bytes[{declared.width // 8 + 1}]; }} {name};"
        return f"{self._math.ctype(declared.width).name} {name};"

    def _header(self, index: int, source: Json) -> Header:
        type_index, header_type = named(self._types, source["header_type"], "header type")
        if header_type.get("length_exp"):
            raise unsupported(f"P4_14 length expressions (header {source['name']})")
        specs = header_type["fields"]  # [name, width or "*" for varbit, signed if given]
        fixed_bits = sum(bit_width(width, name) for name, width, *_ in specs if width != "*")
        fields = {}
        for position, (name, width, *signed) in enumerate(specs):
            full_name, member = f"{source['name']}.{name}", f"h{index}.f{position}"
            if width == "*":
                max_bits = natural(header_type["max_length"], "max_length", MAX_HEADER_BYTES) * 8
                width = natural(max_bits - fixed_bits, f"the width of {full_name}")
                fields[name] = Field(full_name, member, width, is_varbit=True)
            else:
                fields[name] = Field(full_name, member, width, signed=any(signed[:1]))
        is_metadata = bool(source["metadata"])
        if len(fields) != len(specs) or sum(each.is_varbit for each in fields.values()) > 1:
            raise UnsupportedProgram(f"header {source['name']} repeats a name or a varbit field")
        if fixed_bits % 8 and not is_metadata:
            raise UnsupportedProgram(f"header {source['name']} is not a whole number of bytes")
        return Header(source["name"], f"h{index}", type_index, is_metadata, fields)
