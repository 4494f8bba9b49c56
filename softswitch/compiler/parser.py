"""A program's parser as one C function, with a label for each state."""

from mrclab.softswitch.compiler import arithmetic
from mrclab.softswitch.compiler.arithmetic import Arithmetic, Value, constant
from mrclab.softswitch.compiler.document import Json, hex_number, named, natural
from mrclab.softswitch.compiler.expressions import Expressions, Places, for_each, unwrap
from mrclab.softswitch.compiler.layout import SOLE, Header, HeaderUnion, Layout, Stack
from mrclab.softswitch.compiler.model import Model
from mrclab.softswitch.compiler.primitives import Primitives
from mrclab.softswitch.errors import UnsupportedProgram, unsupported

CORE_ERRORS = (
    "NoError",
    "PacketTooShort",
    "NoMatch",
    "StackOutOfBounds",
    "HeaderTooShort",
    "ParserTimeout",
    "ParserInvalidArgument",
)


def error_definitions(document: Json) -> list[str]:
    codes = dict(document.get("errors", []))
    return [
        f"#define ERROR_{name} {natural(codes.get(name, position), name)}"
        for position, name in enumerate(CORE_ERRORS)
    ]


class _ParserExpressions(Expressions):
    """Collects the checks that must pass before an expression may be evaluated."""

    def __init__(self, layout: Layout, math: Arithmetic) -> None:
        super().__init__(layout, math)
        self._guards: list[str] = []

    def lookahead(self, offset: int, width: int) -> Value:
        self._guards.append(f"NEED_BYTES(p, {(offset + width + 7) // 8});")
        ctype = self.math.ctype(width)
        return self.math.unsigned(f"load_{ctype.name}(p->rest, {offset}, {width})", width)

    def last_element(self, stack: Stack) -> Places[HeaderUnion]:
        self._guards.append(f"if (!{stack.next}) REJECT(p, ERROR_StackOutOfBounds);")
        return super().last_element(stack)

    def guarded(self, code: str) -> str:
        guards, self._guards = self._guards, []
        return f"  {{ {' '.join([*guards, code])} }}"


class Parser:
    def __init__(
        self, layout: Layout, math: Arithmetic, model: Model, calculations: dict[str, str]
    ) -> None:
        self._layout = layout
        self._math = math
        self._expressions = _ParserExpressions(layout, math)
        self._primitives = Primitives(self._expressions, model, calculations)

    def function(self, source: Json) -> list[str]:
        jumps = {state["name"]: f"goto s{at};" for at, state in enumerate(source["parse_states"])}
        jumps[None] = "return;"
        lines = [
            "static void parse(struct packet *p) {",
            f"  {named(jumps, source['init_state'], 'state')}",
        ]
        for at, state in enumerate(source["parse_states"]):
            lines.append(f"s{at}: if (++p->steps > MAX_STEPS) TIME_OUT(p);")
            lines += [self._expressions.guarded(self._operation(op)) for op in state["parser_ops"]]
            lines.append(self._expressions.guarded(self._transitions(state, jumps)))
        return [*lines, "}"]

    def _operation(self, operation: Json) -> str:
        kind, params = operation["op"], operation["parameters"]
        expressions = self._expressions
        if kind in ("extract", "extract_VL"):
            varbit_bits = expressions.value(params[1]) if kind == "extract_VL" else None
            return self._extract(params[0], varbit_bits)
        if kind == "set":
            return expressions.assign(params[0], expressions.value(params[1]))
        if kind == "verify":
            error = expressions.value(params[1]).code()
            return f"if (!{expressions.test(params[0])}) REJECT(p, {error});"
        if kind == "advance":
            length = self._whole_bytes(expressions.value(params[0]))
            return f"{length} NEED_BYTES(p, length); consume(p, length);"
        if kind == "primitive":
            return self._primitives.statement(params[0])
        raise unsupported(f"the parser operation {kind!r}")

    def _whole_bytes(self, bits: Value) -> str:
        """C that declares `length`, in bytes, and rejects the packet if bits are left over."""
        check = "if (bits % 8) REJECT(p, ERROR_ParserInvalidArgument);"
        return f"u64 bits = {self._math.index(bits)}, length = bits / 8; {check}"

    def _extract(self, target: Json, varbit_bits: Value | None) -> str:
        kind, content = unwrap(target)
        if kind not in ("stack", "union_stack"):
            headers = self._expressions.headers(target)
            return for_each(headers, lambda header: self._extract_header(header, varbit_bits))
        name, member = content if kind == "union_stack" else (content, SOLE)
        stack = self._layout.stack(name)
        places = [(f"{stack.next} == {at}", each[member]) for at, each in enumerate(stack.elements)]
        return (
            f"if ({stack.next} >= {len(places)}) REJECT(p, ERROR_StackOutOfBounds); "
            f"{for_each(places, lambda header: self._extract_header(header, varbit_bits))} "
            f"{stack.next}++;"
        )

    def _extract_header(self, header: Header, varbit_bits: Value | None) -> str:
        varbit = header.varbit
        if header.is_metadata or (varbit is None) != (varbit_bits is None):
            raise UnsupportedProgram(f"{header.name} cannot be extracted in this way")
        if varbit and varbit_bits:
            steps = [
                self._whole_bytes(varbit_bits),
                f"NEED_BYTES(p, {header.fixed_bytes} + length);",
                f"if (length > {varbit.width // 8}) REJECT(p, ERROR_HeaderTooShort);",
            ]
        else:
            steps = [f"NEED_BYTES(p, {header.fixed_bytes});"]
        steps.append("const u8 *from = p->rest;")
        offset = 0
        for field in header.fields.values():
            if field.is_varbit:
                steps.append(f"LOAD_VARBIT({field.code}, from, {offset}, length); from += length;")
            else:
                ctype = self._math.ctype(field.width)
                steps.append(f"{field.code} = load_{ctype.name}(from, {offset}, {field.width});")
                offset += field.width
        return " ".join([*steps, header.make_valid(), f"consume(p, {header.length});"])

    def _transitions(self, state: Json, jumps: dict[str | None, str]) -> str:
        key = self._key(state["transition_key"])
        steps: list[str] = []
        for transition in state["transitions"]:
            jump = named(jumps, transition["next_state"], "state")
            kind = transition.get("type", "hexstr")
            if kind == "default" or transition["value"] == "default":
                return " ".join([*steps, jump])
            # A value set never matches: P4Runtime cannot fill one, here or on BMv2.
            if kind != "parse_vset":
                mask = hex_number(transition["mask"]) if transition.get("mask") else -1
                wanted = constant(hex_number(transition["value"]) & mask)
                masked = arithmetic.modular("&", key, constant(mask))
                steps.append(f"if ({self._math.compare('==', masked, wanted).code()}) {jump}")
        return " ".join([*steps, "return;"])

    def _key(self, parts: Json) -> Value:
        """The parts side by side, each padded to whole bytes."""
        key = constant(0)
        for part in parts:
            kind, content = unwrap(part)
            value = self._expressions.value(part)
            is_lookahead = kind == "lookahead"
            width = content[1] if is_lookahead else self._expressions.fields(part)[0][1].width
            bits = arithmetic.modular("&", value, constant((1 << width) - 1))
            shifted = self._math.shift_left(key, constant((width + 7) // 8 * 8))
            key = arithmetic.modular("|", shifted, bits)
        return key
