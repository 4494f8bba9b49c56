"""BMv2's expression trees as C expressions.

An operand that is only known at run time, such as `stack[i].field`, becomes a list of the places
that it may be, each with its condition. If none holds, a read gives zero and a write does nothing.
"""

from collections.abc import Callable
from typing import TypeVar

from mrclab.softswitch.compiler import arithmetic
from mrclab.softswitch.compiler.arithmetic import Arithmetic, CType, Value, boolean, constant
from mrclab.softswitch.compiler.document import Json, bit_width, hex_number, named, natural
from mrclab.softswitch.compiler.layout import SOLE, Field, Header, HeaderUnion, Layout, Stack
from mrclab.softswitch.compiler.model import Parameter
from mrclab.softswitch.errors import UnsupportedProgram, unsupported

T = TypeVar("T")
Places = list[tuple[str, T]]
"""Each place that an operand may be, after the C condition under which it is."""
ALWAYS = "1"


def for_each(places: Places[T], statement: Callable[[T], str]) -> str:
    """C that runs the statement on whichever place is meant."""
    return " else ".join(
        f"{{ {statement(place)} }}" if when == ALWAYS else f"if ({when}) {{ {statement(place)} }}"
        for when, place in places
    )


def for_each_pair(targets: Places[T], sources: Places[T], statement: Callable[[T, T], str]) -> str:
    return for_each(targets, lambda to: for_each(sources, lambda origin: statement(to, origin)))


def _select(places: Places[T], read: Callable[[T], Value]) -> Value:
    """The value at whichever place is meant."""
    value = constant(0)
    for when, place in reversed(places):
        value = read(place) if when == ALWAYS else arithmetic.choose(when, read(place), value)
    return value


def _select_pair(lefts: Places[T], rights: Places[T], read: Callable[[T, T], Value]) -> Value:
    return _select(lefts, lambda left: _select(rights, lambda right: read(left, right)))


def unwrap(node: Json) -> tuple[str, Json]:
    """A node's kind and content: ("field", [header, name]), say, or ("+", the operation)."""
    while node.get("type") == "expression":
        node = node["value"]
    return (node["op"], node) if "op" in node else (node["type"], node["value"])


class Expressions:
    """Translates the expressions of one action, parser or control."""

    def __init__(self, layout: Layout, math: Arithmetic, params: tuple[Parameter, ...] = ()):
        self.layout = layout
        self.math = math
        self._params = params

    def value(self, node: Json) -> Value:
        kind, content = unwrap(node)
        if kind == "hexstr":
            return constant(hex_number(content))
        if kind == "bool":
            return constant(int(bool(content)))
        if kind in ("runtime_data", "local"):
            param = self._params[natural(content, "a parameter's index")]
            return self.from_words(f"data + {param.word}", param.width)
        if kind in ("field", "stack_field", "union_stack_field", "access_field"):
            return _select(self.fields(node), self.read)
        if kind == "lookahead":
            return self.lookahead(natural(content[0], "an offset"), bit_width(content[1], kind))
        if isinstance(content, dict) and "op" in content:
            return self._operation(kind, content)
        raise unsupported(f"an operand of type {kind!r}")

    def test(self, node: Json) -> str:
        """The expression as a C condition."""
        return self.math.test(self.value(node))

    def lookahead(self, offset: int, width: int) -> Value:
        raise unsupported("lookahead outside a parser")

    def last_element(self, stack: Stack) -> Places[HeaderUnion]:
        return [(f"{stack.next} == {at + 1}", union) for at, union in enumerate(stack.elements)]

    def bits(self, field: Field) -> Value:
        """A field's bits as they are on the wire, whatever its sign."""
        if field.is_varbit:
            raise unsupported(f"arithmetic on the varbit field {field.name}")
        return self.math.unsigned(field.code, field.width)

    def read(self, field: Field) -> Value:
        return self.math.signed(self.bits(field), field.width) if field.signed else self.bits(field)

    def write(self, field: Field, value: Value) -> str:
        if field.is_varbit:
            raise unsupported(f"arithmetic on the varbit field {field.name}")
        return f"{field.code} = {self.math.stored(value, field.width)};"

    def assign(self, target: Json, value: Value) -> str:
        return for_each(self.fields(target), lambda field: self.write(field, value))

    def from_words(self, address: str, width: int) -> Value:
        """A number in 64-bit words, as keys, action data and registers are stored."""
        ctype = self.math.ctype(width)
        return self.math.unsigned(f"get_{ctype.name}({address}, {width})", width)

    def to_words(self, address: str, width: int, value: Value) -> str:
        ctype = self.math.ctype(width)
        return f"put_{ctype.name}({address}, {width}, {self.math.stored(value, width)});"

    def fields(self, node: Json) -> Places[Field]:
        kind, content = unwrap(node)
        if kind == "field":
            return [(ALWAYS, self.layout.field(content))]
        if kind in ("stack_field", "union_stack_field"):
            member = content[1] if kind == "union_stack_field" else SOLE
            last = self.last_element(self.layout.stack(content[0]))
            return [(when, union[member].field(content[-1])) for when, union in last]
        if kind == "access_field":
            position = natural(content["right"], "a field's offset")
            return [
                (when, [*header.fields.values(), header.field("$valid$")][position])
                for when, header in self.headers(content["left"])
            ]
        raise unsupported(f"{kind!r} in place of a field")

    def headers(self, node: Json) -> Places[Header]:
        kind, content = unwrap(node)
        if kind in ("header", "regular"):
            return [(ALWAYS, self.layout.header(content))]
        if kind == "dereference_header_stack":
            return [(when, union[SOLE]) for when, union in self._element(content)]
        if kind == "access_union_header":
            position = natural(content["right"], "a union member's offset")
            unions = self.unions(content["left"])
            return [(when, list(union.values())[position]) for when, union in unions]
        raise unsupported(f"{kind!r} in place of a header")

    def unions(self, node: Json) -> Places[HeaderUnion]:
        kind, content = unwrap(node)
        if kind == "header_union":
            return [(ALWAYS, named(self.layout.unions, content, "union"))]
        if kind == "dereference_union_stack":
            return self._element(content)
        return [(when, {SOLE: header}) for when, header in self.headers(node)]

    def stack(self, node: Json) -> Stack:
        return self.layout.stack(unwrap(node)[1])

    def _element(self, operation: Json) -> Places[HeaderUnion]:
        index = self.math.index(self.value(operation["right"]))
        elements = self.stack(operation["left"]).elements
        return [(f"{index} == {at}", union) for at, union in enumerate(elements)]

    def _operation(self, operator: str, operation: Json) -> Value:
        left, right = operation.get("left"), operation["right"]
        if operator in ("valid", "valid_union"):
            return _select(self.unions(right), _any_valid)
        if operator in ("size_stack", "last_stack_index"):
            stack = self.stack(right)
            size = arithmetic.from_c(f"(u64){stack.next}", CType.u64, 0, len(stack.elements))
            return size if operator == "size_stack" else arithmetic.modular("-", size, constant(1))
        if operator in ("d2b", "b2d", "not"):
            return boolean(f"{self.test(right)} {'==' if operator == 'not' else '!='} 0")
        if operator in ("and", "or"):
            joint = "&&" if operator == "and" else "||"
            return boolean(f"{self.test(left)} {joint} {self.test(right)}")
        if operator == "~":
            return arithmetic.modular("-", constant(-1), self.value(right))
        if operator == "?":
            condition = self.test(operation["cond"])
            return arithmetic.choose(condition, self.value(left), self.value(right))
        if operator in ("==", "!=") and (same := self._same_aggregate(left, right)):
            return boolean(f"{same.code()} {'!=' if operator == '==' else '=='} 0")
        if left is None:
            raise unsupported(f"the unary operator {operator!r}")
        return self._binary(operator, self.value(left), self.value(right))

    def _binary(self, operator: str, a: Value, b: Value) -> Value:
        if operator in arithmetic.MODULAR_OPERATORS:
            return arithmetic.modular(operator, a, b)
        if operator in arithmetic.COMPARISONS:
            return self.math.compare(operator, a, b)
        if operator == "<<":
            return self.math.shift_left(a, b)
        if operator == ">>":
            return self.math.shift_right(a, b)
        if operator in ("/", "%"):
            return self.math.divide(operator, a, b)
        if operator not in ("two_comp_mod", "sat_cast", "usat_cast"):
            raise unsupported(f"the operator {operator!r}")
        if b.low != b.high:
            raise UnsupportedProgram(f"the width of {operator} is not a constant")
        width = bit_width(b.low, operator)
        if operator == "two_comp_mod":
            return self.math.signed(a, width)
        if operator == "sat_cast":
            return self.math.clamp(a, -(1 << width - 1), (1 << width - 1) - 1)
        return self.math.clamp(a, 0, (1 << width) - 1)

    def _same_aggregate(self, left: Json, right: Json) -> Value | None:
        """Equality of two headers, unions or varbit fields; None for plain numbers."""
        kind = unwrap(left)[0]
        if kind in ("header", "header_union") or kind.startswith(("dereference_", "access_union")):
            return _select_pair(self.unions(left), self.unions(right), self._same_union)
        if kind in ("field", "access_field") and self.fields(left)[0][1].is_varbit:
            return _select_pair(self.fields(left), self.fields(right), self._same_varbit)
        return None

    def _same_union(self, a: HeaderUnion, b: HeaderUnion) -> Value:
        alike = []
        for x, y in zip(a.values(), b.values(), strict=True):
            fields = zip(x.fields.values(), y.fields.values(), strict=True)
            alike.append(" && ".join([x.valid, y.valid, *(self._same_field(*f) for f in fields)]))
        return boolean(" || ".join(f"({each})" for each in alike))

    def _same_varbit(self, a: Field, b: Field) -> Value:
        return boolean(self._same_field(a, b))

    def _same_field(self, a: Field, b: Field) -> str:
        if a.is_varbit and b.is_varbit:
            return f"SAME_VARBIT({a.code}, {b.code})"
        return self.math.compare("==", self.bits(a), self.bits(b)).code()


def _any_valid(union: HeaderUnion) -> Value:
    return boolean(" || ".join(header.valid for header in union.values()))
