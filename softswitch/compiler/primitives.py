"""The statements of actions, as C statements."""

from collections.abc import Callable

from mrclab.softswitch.compiler import arithmetic
from mrclab.softswitch.compiler.arithmetic import Value
from mrclab.softswitch.compiler.document import Json, named, natural
from mrclab.softswitch.compiler.expressions import Expressions, for_each, for_each_pair, unwrap
from mrclab.softswitch.compiler.layout import Field, Header, HeaderUnion, Stack
from mrclab.softswitch.compiler.model import Action, Array, Model, Names
from mrclab.softswitch.errors import UnsupportedProgram, unsupported


class Primitives:
    """Translates primitive calls. A call that ends the action does so with C's `return`."""

    def __init__(self, expressions: Expressions, model: Model, calculations: dict[str, str]):
        self._expressions = expressions
        self._math = expressions.math
        self._model = model
        self._calculations = calculations
        self._translators: dict[str, Callable[..., str]] = {
            "assign": self._assign,
            "modify_field": self._assign,
            "assign_VL": self._assign_varbit,
            "assign_header": self._assign_union,
            "assign_union": self._assign_union,
            "assign_header_stack": self._assign_stack,
            "assign_union_stack": self._assign_stack,
            "add_header": lambda header: for_each(expressions.headers(header), _add_header),
            "remove_header": lambda header: for_each(expressions.headers(header), _remove_header),
            "push": lambda stack, count: _push(expressions.stack(stack), self._constant(count)),
            "pop": lambda stack, count: _pop(expressions.stack(stack), self._constant(count)),
            "mark_to_drop": lambda metadata: "mark_to_drop(p);",
            "drop": lambda: "mark_to_drop(p);",
            "exit": lambda: "p->exited = 1; return;",
            "assert": self._assert,
            "assume": self._assert,
            "log_msg": lambda *message: "",
            "no_op": lambda: "",
            "truncate": lambda length: f"cap_length(p, {self._index(length)});",
            "count": self._count,
            "execute_meter": self._meter,
            "register_read": self._register_read,
            "register_write": self._register_write,
            "modify_field_rng_uniform": self._random,
            "modify_field_with_hash_based_offset": self._hash,
            "clone_ingress_pkt_to_egress": self._clone,
            "clone_egress_pkt_to_egress": self._clone,
            "resubmit": lambda fields=None: self._request("resubmit", fields),
            "recirculate": lambda fields=None: self._request("recirculate", fields),
        }

    def statement(self, call: Json) -> str:
        if call["op"] not in self._translators:
            raise unsupported(f"the primitive {call['op']!r}")
        return self._translators[call["op"]](*call["parameters"])

    def function(self, action: Action) -> list[str]:
        lines = [f"static inline void action{action.index}(struct packet *p, const u64 *data) {{"]
        end = len(action.primitives)
        for position, call in enumerate(action.primitives):
            if call["op"] in ("_jump", "_jump_if_zero"):
                *condition, offset = call["parameters"]
                target = min(self._constant(offset), end)
                code = f"goto s{target};"
                if target <= position:  # a loop, which may never end
                    code = f"SPEND_STEP(p); {code}"
                if condition:
                    code = f"if (!{self._expressions.test(condition[0])}) {{ {code} }}"
            else:
                code = self.statement(call)
            lines.append(f"  s{position}: {{ {code} }}")
        return [*lines, f"  s{end}: return;", "}"]

    def _constant(self, node: Json) -> int:
        value = self._expressions.value(node)
        if value.low != value.high:
            raise unsupported("a jump, push or pop by an amount that is not constant")
        return natural(value.low, "the amount of a jump, push or pop")

    def _index(self, node: Json) -> str:
        return self._math.index(self._expressions.value(node))

    def _word(self, node: Json) -> str:
        return self._expressions.value(node).code()

    def _assign(self, target: Json, source: Json) -> str:
        return self._expressions.assign(target, self._expressions.value(source))

    def _assign_varbit(self, target: Json, source: Json) -> str:
        fields = self._expressions.fields
        return for_each_pair(fields(target), fields(source), _copy_varbit)

    def _assign_union(self, target: Json, source: Json) -> str:
        unions = self._expressions.unions
        return for_each_pair(unions(target), unions(source), _copy_union)

    def _assign_stack(self, target: Json, source: Json) -> str:
        to, origin = self._expressions.stack(target), self._expressions.stack(source)
        pairs = zip(to.elements, origin.elements, strict=True)
        return " ".join([*(_copy_union(*pair) for pair in pairs), f"{to.next} = {origin.next};"])

    def _assert(self, condition: Json) -> str:
        return f"if (!{self._expressions.test(condition)}) p->exited = p->faulted = 1;"

    def _at_cell(self, array: Array, index: Json, statement: str) -> str:
        """C that runs the statement with `cell` set, unless the index is beyond the array."""
        cell = f"p->state->cells + {array.start} + index * {array.cell_words}"
        body = f"u64 *cell = {cell}; {statement}"
        return f"u64 index = {self._index(index)}; if (index < {array.size}) {{ {body} }}"

    def _count(self, counter: Json, index: Json) -> str:
        array = _array(self._model.counters, counter)
        return self._at_cell(array, index, "count((struct counter *)cell, p->length);")

    def _meter(self, meter: Json, index: Json, target: Json) -> str:
        array = _array(self._model.meters, meter)
        colour = meter_colour("(struct meter *)cell", array.source)
        return self._at_cell(array, index, self._expressions.assign(target, colour))

    def _register_read(self, target: Json, register: Json, index: Json) -> str:
        array = _array(self._model.registers, register)
        content = self._expressions.from_words("cell", array.width)
        return self._at_cell(array, index, self._expressions.assign(target, content))

    def _register_write(self, register: Json, index: Json, source: Json) -> str:
        array, value = _array(self._model.registers, register), self._expressions.value(source)
        return self._at_cell(array, index, self._expressions.to_words("cell", array.width, value))

    def _random(self, target: Json, low: Json, high: Json) -> str:
        if any(self._expressions.value(bound).high >> 64 for bound in (low, high)):
            raise unsupported("random() of more than 64 bits")
        drawn = self._math.unsigned("random_between(p->state, low, high)", 64)
        bounds = f"u64 low = {self._word(low)}, high = {self._word(high)};"
        return f"{bounds} if (low <= high) {{ {self._expressions.assign(target, drawn)} }}"

    def _hash(self, target: Json, base: Json, calculation: Json, size: Json) -> str:
        function = named(self._calculations, unwrap(calculation)[1], "calculation")
        offset = self._math.unsigned(f"mod_u64({function}(p), {self._word(size)})", 64)
        result = arithmetic.modular("+", self._expressions.value(base), offset)
        return self._expressions.assign(target, result)

    def _clone(self, session: Json, fields: Json = None) -> str:
        return f"p->clone_session = {self._word(session)}; {self._request('clone', fields)}"

    def _request(self, what: str, fields: Json) -> str:
        """A clone, resubmit or recirculate, which c/v1model.h carries out after the control."""
        field_list = self._word(fields) if fields else "0"
        return f"p->{what} = (struct request){{1, {field_list}}};"


def meter_colour(meter: str, source: Json) -> Value:
    if source["rate_count"] != 2:
        raise unsupported(f"a meter that has not two rates ({source['name']})")
    charge = "p->length" if source["type"] == "bytes" else "1"
    code = f"meter_colour({meter}, {charge}, p->now, p->state->ticks_per_second)"
    return arithmetic.from_c(code, arithmetic.CType.u64, 0, 2)


def _array(arrays: Names[Array], node: Json) -> Array:
    return named(arrays.by_full_name, unwrap(node)[1], "array")


def _add_header(header: Header) -> str:
    fresh = f"memset(&{header.code}, 0, sizeof {header.code}); {header.make_valid()}"
    return f"if (!{header.valid}) {{ {fresh} p->current_length += {header.length}; }}"


def _remove_header(header: Header) -> str:
    removal = f"{header.code}.valid = 0; p->current_length -= {header.length};"
    return f"if ({header.valid}) {{ {removal} }}"


def _copy_varbit(to: Field, origin: Field) -> str:
    if not (to.is_varbit and origin.is_varbit and origin.width <= to.width):
        raise UnsupportedProgram(f"{origin.name} does not fit the varbit field {to.name}")
    return f"COPY_VARBIT({to.code}, {origin.code});"


def _copy_header(to: Header, origin: Header) -> str:
    copies = []
    for a, b in zip(to.fields.values(), origin.fields.values(), strict=True):
        if (a.width, a.is_varbit) != (b.width, b.is_varbit):
            raise UnsupportedProgram(f"headers {to.name} and {origin.name} differ in type")
        copies.append(_copy_varbit(a, b) if a.is_varbit else f"{a.code} = {b.code};")
    copy = f"{' '.join(copies)} {to.make_valid()}"
    return f"if ({origin.valid}) {{ {copy} }} else {{ {to.code}.valid = 0; }}"


def _copy_union(to: HeaderUnion, origin: HeaderUnion) -> str:
    return " ".join(_copy_header(*pair) for pair in zip(to.values(), origin.values(), strict=True))


def _move_element(stack: Stack, to: int, origin: int) -> str:
    if 0 <= origin < len(stack.elements):
        return _copy_union(stack.elements[to], stack.elements[origin])
    return " ".join(f"{header.code}.valid = 0;" for header in stack.elements[to].values())


def _push(stack: Stack, count: int) -> str:
    depth = len(stack.elements)
    moves = [_move_element(stack, at, at - count) for at in reversed(range(depth))]
    return " ".join([*moves, f"{stack.next} = least((u64){stack.next} + {count}, {depth});"])


def _pop(stack: Stack, count: int) -> str:
    moves = [_move_element(stack, at, at + count) for at in range(len(stack.elements))]
    return " ".join([*moves, f"{stack.next} -= least({stack.next}, {count});"])
