"""BMv2's unbounded integers in C's bounded ones.

Each value carries the least and greatest number that it can be, which decide its C type. Sums,
products, left shifts and bitwise operations are right modulo any power of two, so they run in the
type that their *result* is wanted in. Comparisons, right shifts and division run in a type that
holds their operands without loss.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

from mrclab.softswitch.compiler.document import MAX_BITS, word_count
from mrclab.softswitch.errors import unsupported

MAX_U64 = 2**64 - 1
# A shift this far leaves nothing in any C type, so bounds need not follow a longer one.
FAR_SHIFT = 2 * MAX_BITS


class CType(IntEnum):
    """The C types of c/numbers.h, by the bits that they can hold."""

    u64 = 64
    u128 = 128
    big = MAX_BITS


@dataclass(frozen=True)
class Value:
    """An expression that lies between `low` and `high`, and can be written in any C type."""

    low: int
    high: int
    _render: Callable[[CType], str]

    def code(self, ctype: CType = CType.u64) -> str:
        """C for this value modulo the C type's size."""
        if self.low == self.high:
            return _literal(self.low, ctype)
        bits = _bits(self.low, self.high)
        narrowest = next((each for each in CType if bits <= each < ctype), ctype)
        return _convert(self._render(narrowest), narrowest, ctype, self.low < 0)


def constant(number: int) -> Value:
    return Value(number, number, lambda ctype: _literal(number, ctype))


def from_c(code: str, ctype: CType, low: int, high: int) -> Value:
    """The value of a C expression whose type holds it without loss."""
    return Value(low, high, lambda wanted: _convert(code, ctype, wanted, low < 0))


def boolean(code: str) -> Value:
    return from_c(f"(u64)({code})", CType.u64, 0, 1)


def choose(condition: str, yes: Value, no: Value) -> Value:
    """C's conditional operator."""
    return Value(
        min(yes.low, no.low),
        max(yes.high, no.high),
        lambda ctype: f"({condition} ? {yes.code(ctype)} : {no.code(ctype)})",
    )


def modular(operator: str, a: Value, b: Value) -> Value:
    """One of MODULAR_OPERATORS."""
    low, high = _modular_bounds(operator, a, b)
    name = MODULAR_OPERATORS[operator]
    return Value(low, high, lambda ctype: f"{name}_{ctype.name}({a.code(ctype)}, {b.code(ctype)})")


MODULAR_OPERATORS = {"+": "add", "-": "sub", "*": "mul", "&": "and", "|": "or", "^": "xor"}
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")


class Arithmetic:
    """The operations that need a C type of some size; remembers how large `big` has to be."""

    def __init__(self) -> None:
        self.big_words = 3

    def ctype(self, bits: int) -> CType:
        """The narrowest type that holds this many bits."""
        if bits > MAX_BITS:
            raise unsupported(f"arithmetic on more than {MAX_BITS} bits")
        self.big_words = max(self.big_words, word_count(bits))
        return next(ctype for ctype in CType if bits <= ctype)

    def unsigned(self, code: str, width: int) -> Value:
        """The value of C that gives `width` bits, in the C type of that width."""
        return from_c(code, self.ctype(width), 0, (1 << width) - 1)

    def stored(self, value: Value, width: int) -> str:
        """C for the low `width` bits of a value, in the C type of that width."""
        ctype = self.ctype(width)
        if value.low >= 0 and value.high >> width == 0:
            return value.code(ctype)
        return f"keep_{ctype.name}({value.code(ctype)}, {width})"

    def signed(self, value: Value, width: int) -> Value:
        """The low `width` bits, read as two's complement."""
        if width == 0:
            return constant(0)
        low, high = -(1 << width - 1), (1 << width - 1) - 1
        if low <= value.low and value.high <= high:
            return value
        ctype = self.ctype(width)
        return from_c(f"extend_{ctype.name}({value.code(ctype)}, {width})", ctype, low, high)

    def compare(self, operator: str, a: Value, b: Value) -> Value:
        """One of COMPARISONS."""
        ctype, signed = self._common(a, b)
        order = f"order_{ctype.name}({a.code(ctype)}, {b.code(ctype)}, {signed:d})"
        return boolean(f"{order} {operator} 0")

    def test(self, value: Value) -> str:
        """C that is true unless the value is zero."""
        if value.low >= 0 and value.high <= MAX_U64:
            return value.code()
        return self.compare("!=", value, constant(0)).code()

    def clamp(self, value: Value, low: int, high: int) -> Value:
        if low <= value.low and value.high <= high:
            return value
        operands = value, constant(low), constant(high)
        ctype, signed = self._common(*operands)
        arguments = ", ".join(operand.code(ctype) for operand in operands)
        bounds = (min(max(bound, low), high) for bound in (value.low, value.high))
        return from_c(f"clamp_{ctype.name}({arguments}, {signed:d})", ctype, *bounds)

    def index(self, value: Value) -> str:
        """C for a u64 that is beyond every array if the value is negative or huge."""
        if value.low >= 0:
            return self.clamp(value, 0, MAX_U64).code()
        return self.clamp(value, -1, MAX_U64 >> 1).code()

    def shift_left(self, value: Value, amount: Value) -> Value:
        amount = self.clamp(amount, 0, MAX_U64)
        shifts = min(amount.low, FAR_SHIFT), min(amount.high, FAR_SHIFT)
        corners = [bound << shift for bound in (value.low, value.high) for shift in shifts]
        return Value(
            min(corners),
            max(corners),
            lambda ctype: f"shl_{ctype.name}({value.code(ctype)}, {amount.code()})",
        )

    def shift_right(self, value: Value, amount: Value) -> Value:
        amount = self.clamp(amount, 0, MAX_U64)
        ctype, signed = self._common(value)
        shifts = min(amount.low, FAR_SHIFT), min(amount.high, FAR_SHIFT)
        corners = [bound >> shift for bound in (value.low, value.high) for shift in shifts]
        code = f"shr_{ctype.name}({value.code(ctype)}, {amount.code()}, {signed:d})"
        return from_c(code, ctype, min(corners), max(corners))

    def divide(self, operator: str, a: Value, b: Value) -> Value:
        ctype, signed = self._common(a, b)
        if signed or ctype is CType.big:
            raise unsupported("division of signed numbers, or of more than 128 bits")
        name = "div" if operator == "/" else "mod"
        return from_c(f"{name}_{ctype.name}({a.code(ctype)}, {b.code(ctype)})", ctype, 0, a.high)

    def _common(self, *values: Value) -> tuple[CType, bool]:
        """A type that holds all these values, and whether any can be negative."""
        low, high = min(value.low for value in values), max(value.high for value in values)
        return self.ctype(_bits(low, high)), low < 0


def _bits(low: int, high: int) -> int:
    """How many bits it takes to hold this range, with a sign bit if `low` is negative."""
    if low >= 0:
        return high.bit_length()
    return max(max(high, 0).bit_length(), (~low).bit_length()) + 1


def _modular_bounds(operator: str, a: Value, b: Value) -> tuple[int, int]:
    if operator == "+":
        return a.low + b.low, a.high + b.high
    if operator == "-":
        return a.low - b.high, a.high - b.low
    if operator == "*":
        corners = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
        return min(corners), max(corners)
    if operator == "&" and (a.low >= 0 or b.low >= 0):
        return 0, min(value.high for value in (a, b) if value.low >= 0)
    low, high = min(a.low, b.low), max(a.high, b.high)
    bits = _bits(low, high)
    return (0, (1 << bits) - 1) if low >= 0 else (-(1 << bits - 1), (1 << bits - 1) - 1)


def _literal(number: int, ctype: CType) -> str:
    if ctype is CType.u64:
        return f"{number & MAX_U64:#x}ull"
    count = 2 if ctype is CType.u128 else word_count(min(_bits(number, number), MAX_BITS))
    words = ", ".join(f"{number >> 64 * index & MAX_U64:#x}ull" for index in range(count))
    if ctype is CType.u128:
        return f"make_u128({words})"
    return f"make_big((const u64[]){{{words}}}, {count}, {number < 0:d})"


def _convert(code: str, source: CType, target: CType, signed: bool) -> str:
    if source is target:
        return code
    if source > target:
        return f"{source.name}_to_{target.name}({code})"
    return f"{source.name}_to_{target.name}({code}, {signed:d})"
