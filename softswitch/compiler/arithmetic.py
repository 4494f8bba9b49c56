"""BMv2's unbounded integers in C's bounded ones.

Each value carries the least and greatest number that it can be. Sums, products, left shifts and
bitwise operations are right modulo any power of two, so they run in the lane that their *result*
is wanted in. Comparisons, right shifts and division run in a lane that holds their operands whole.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

from mrclab.softswitch.compiler.document import MAX_BITS, unsupported, word_count

WORD = 2**64 - 1
# A shift this far leaves nothing in any lane, so bounds need not follow a longer one.
FAR_SHIFT = 2 * MAX_BITS


class Lane(IntEnum):
    """The C types of c/numbers.h, by the bits that they can hold."""

    u64 = 64
    u128 = 128
    big = MAX_BITS


@dataclass(frozen=True)
class Value:
    low: int
    high: int
    _render: Callable[[Lane], str]

    def code(self, lane: Lane = Lane.u64) -> str:
        """C for this value modulo the lane's size."""
        if self.low == self.high:
            return _literal(self.low, lane)
        bits = _bits(self.low, self.high)
        narrowest = next((each for each in Lane if bits <= each < lane), lane)
        return _convert(self._render(narrowest), narrowest, lane, self.low < 0)


def constant(number: int) -> Value:
    return Value(number, number, lambda lane: _literal(number, lane))


def whole(code: str, lane: Lane, low: int, high: int) -> Value:
    """The value of a C expression whose lane holds it without loss."""
    return Value(low, high, lambda wanted: _convert(code, lane, wanted, low < 0))


def truth(code: str) -> Value:
    return whole(f"(u64)({code})", Lane.u64, 0, 1)


def choose(condition: str, yes: Value, no: Value) -> Value:
    return Value(
        min(yes.low, no.low),
        max(yes.high, no.high),
        lambda lane: f"({condition} ? {yes.code(lane)} : {no.code(lane)})",
    )


def modular(operator: str, a: Value, b: Value) -> Value:
    """One of MODULAR_OPERATORS."""
    low, high = _modular_bounds(operator, a, b)
    name = MODULAR_OPERATORS[operator]
    return Value(low, high, lambda lane: f"{name}_{lane.name}({a.code(lane)}, {b.code(lane)})")


MODULAR_OPERATORS = {"+": "add", "-": "sub", "*": "mul", "&": "and", "|": "or", "^": "xor"}
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")


class Arithmetic:
    """The operations that need a lane of some size; remembers how large `big` has to be."""

    def __init__(self) -> None:
        self.big_words = 3

    def lane(self, bits: int) -> Lane:
        if bits > MAX_BITS:
            raise unsupported(f"arithmetic on more than {MAX_BITS} bits")
        self.big_words = max(self.big_words, word_count(bits))
        return next(lane for lane in Lane if bits <= lane)

    def unsigned(self, code: str, width: int) -> Value:
        """The value of C that gives `width` bits, in the lane of that width."""
        return whole(code, self.lane(width), 0, (1 << width) - 1)

    def stored(self, value: Value, width: int) -> str:
        """C for the low `width` bits of a value, in the lane of that width."""
        lane = self.lane(width)
        if value.low >= 0 and value.high >> width == 0:
            return value.code(lane)
        return f"keep_{lane.name}({value.code(lane)}, {width})"

    def signed(self, value: Value, width: int) -> Value:
        """The low `width` bits, read as two's complement."""
        if width == 0:
            return constant(0)
        low, high = -(1 << width - 1), (1 << width - 1) - 1
        if low <= value.low and value.high <= high:
            return value
        lane = self.lane(width)
        return whole(f"extend_{lane.name}({value.code(lane)}, {width})", lane, low, high)

    def compare(self, operator: str, a: Value, b: Value) -> Value:
        lane, signed = self._common(a, b)
        order = f"order_{lane.name}({a.code(lane)}, {b.code(lane)}, {signed:d})"
        return truth(f"{order} {COMPARISONS[COMPARISONS.index(operator)]} 0")

    def test(self, value: Value) -> str:
        """C that is true unless the value is zero."""
        if value.low >= 0 and value.high <= WORD:
            return value.code()
        return self.compare("!=", value, constant(0)).code()

    def clamp(self, value: Value, low: int, high: int) -> Value:
        if low <= value.low and value.high <= high:
            return value
        operands = value, constant(low), constant(high)
        lane, signed = self._common(*operands)
        arguments = ", ".join(operand.code(lane) for operand in operands)
        bounds = (min(max(bound, low), high) for bound in (value.low, value.high))
        return whole(f"clamp_{lane.name}({arguments}, {signed:d})", lane, *bounds)

    def index(self, value: Value) -> str:
        """C for a u64 that is beyond every array if the value is negative or huge."""
        if value.low >= 0:
            return self.clamp(value, 0, WORD).code()
        return self.clamp(value, -1, WORD >> 1).code()

    def shift_left(self, value: Value, amount: Value) -> Value:
        amount = self.clamp(amount, 0, WORD)
        shifts = min(amount.low, FAR_SHIFT), min(amount.high, FAR_SHIFT)
        corners = [bound << shift for bound in (value.low, value.high) for shift in shifts]
        return Value(
            min(corners),
            max(corners),
            lambda lane: f"shl_{lane.name}({value.code(lane)}, {amount.code()})",
        )

    def shift_right(self, value: Value, amount: Value) -> Value:
        amount = self.clamp(amount, 0, WORD)
        lane, signed = self._common(value)
        shifts = min(amount.low, FAR_SHIFT), min(amount.high, FAR_SHIFT)
        corners = [bound >> shift for bound in (value.low, value.high) for shift in shifts]
        code = f"shr_{lane.name}({value.code(lane)}, {amount.code()}, {signed:d})"
        return whole(code, lane, min(corners), max(corners))

    def divide(self, operator: str, a: Value, b: Value) -> Value:
        lane, signed = self._common(a, b)
        if signed or lane is Lane.big:
            raise unsupported("division of signed numbers, or of more than 128 bits")
        name = "div" if operator == "/" else "mod"
        return whole(f"{name}_{lane.name}({a.code(lane)}, {b.code(lane)})", lane, 0, a.high)

    def _common(self, *values: Value) -> tuple[Lane, bool]:
        low, high = min(value.low for value in values), max(value.high for value in values)
        return self.lane(_bits(low, high)), low < 0


def _bits(low: int, high: int) -> int:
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


def _literal(number: int, lane: Lane) -> str:
    if lane is Lane.u64:
        return f"{number & WORD:#x}ull"
    count = 2 if lane is Lane.u128 else word_count(min(_bits(number, number), MAX_BITS))
    words = ", ".join(f"{number >> 64 * index & WORD:#x}ull" for index in range(count))
    if lane is Lane.u128:
        return f"make_u128({words})"
    return f"make_big((const u64[]){{{words}}}, {count}, {number < 0:d})"


def _convert(code: str, source: Lane, target: Lane, signed: bool) -> str:
    if source is target:
        return code
    if source > target:
        return f"{source.name}_to_{target.name}({code})"
    return f"{source.name}_to_{target.name}({code}, {signed:d})"
