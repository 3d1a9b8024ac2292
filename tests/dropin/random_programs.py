"""Seeded Futhark programs whose loops the wrapper rewrites, or must leave alone, and inputs for them."""

import math
import struct
from dataclasses import dataclass

PACKING = {"bool": "?", "i8": "b", "u16": "H", "f16": "e", "i32": "i", "f32": "f", "i64": "q", "f64": "d"}

REARRANGERS = """
def rest [n] 't (x: [n]t) = drop (n / 3) x
def mirror [n] 't (x: [n]t) = x ++ reverse x
def turn [n] [m] 't (x: [n][m]t) = #[unsafe] tabulate_2d m n (\\i j -> x[n - 1 - j, i])
def upend [n] [m] 't (x: [n][m]t) : [n][m]t = unflatten (reverse (flatten x))

def fold [n] 't (x: [n]t) = let h = n / 2 in copy x with [:h] = take h (reverse x)
def smear [n] 't (x: [n]t) = #[unsafe] loop y = copy x for i < n - 1 do y with [i + 1] = copy y[i]
def halve [n] 't (x: [n]t) = #[unsafe] loop y = copy x for i < n do y with [i / 2] = x[i]
"""
KINDS = ("f32", "f64", "i32", "i64", "u16", "i8", "f16")
BLENDS = "".join(
    f"#[noinline] def blend_{kind} (x: {kind}) (y: {kind}) = if x < y then x * 3 - y else y / 2\n" for kind in KINDS
)
HALVES = "".join(f"#[noinline] def halves_{kind} [n] (x: [n]{kind}) = map (/ 2) x\n" for kind in KINDS)


@dataclass
class Entry:
    name: str
    source: str
    inputs: list
    extreme_inputs: tuple = ()  # for which C leaves some results open


def extreme(random, kind):
    if kind.startswith("f"):
        return random.choice([0.0, -0.0, math.inf, -math.inf, math.nan, -math.nan, 1e-40, 6e4, -3.0, 0.5])
    bits = int(kind[1:])
    return random.choice([0, 1, bits - 1, bits, 64, 2 ** (bits - 1) - 1] + [-1, -(2 ** (bits - 1))] * (kind[0] == "i"))


def array(random, kind, shape, extremes=0):
    def element():
        if random.random() < extremes:
            return extreme(random, kind)
        if kind.startswith("f"):
            return random.choice([random.uniform(-4, 4)] * 8 + [0.0, 1.0])
        return random.randrange(2 if kind == "bool" else 128)

    count = math.prod(shape)
    header = struct.pack(f"<cBB4s{len(shape)}q", b"b", 2, len(shape), kind.rjust(4).encode(), *shape)
    return header + struct.pack(f"<{count}{PACKING[kind]}", *(element() for _ in range(count)))


def rearrangement(random, rank):
    """An expression of x that has its rank. Those of REARRANGERS' second part are no strided copy, or none at all."""
    depth = random.randrange(rank)
    if random.random() < 0.2:
        return f"x[{':, ' * depth}{random.choice(['::2', '::3', '::-1', '::-2'])}]"
    choices = ["reverse", "rest", "mirror", "(rotate k)", "fold", "smear", "halve"]
    if depth + 1 < rank:
        choices += ["transpose"] * 5 + ["turn", "turn", "upend"]
    return "(map " * depth + random.choice(choices) + ")" * depth + " x"


def move_entry(random, name):
    kind, rank = random.choice(list(PACKING)), random.randint(1, 4)
    steps = "".join(f"let x = {rearrangement(random, rank)} " for _ in range(random.randint(1, 3)))
    result = random.choice(["x", "x", "replicate 3 x", "(x, reverse a)"])
    source = f"entry {name} (a: {'[]' * rank}{kind}) (k: i64) = let x = a {steps}in {result}\n"
    longest = round(20000 ** (1 / rank))
    shapes = [[random.randint(low, high) for _ in range(rank)] for low, high in ((0, 2), (1, 5), (2, longest))]
    return Entry(name, source, [array(random, kind, shape) + b" 2i64" for shape in shapes])


class Arithmetic:
    """Expressions over the arrays a and b of [n][m], at row i and column j."""

    def __init__(self, random, kind):
        self.random, self.kind, self.loops = random, kind, 0

    def index(self, counter, extent):
        c = self.random.choice(["1", "1", "2", "5", "k"])
        narrow, last = f"i32.i64 {counter}", f"{extent} - 1"
        return self.random.choice(
            [counter] * 6
            + [
                f"({counter} + {c}) % {extent}",
                f"({counter} - {c}) % {extent}",
                f"i64.min ({last}) (i64.max 0 ({counter} - {c}))",
                f"i64.max 0 (i64.min ({last}) ({counter} + {c}))",
                f"if {counter} == 0 then 0 else {counter} - 1",
                f"if {counter} < {last} then {counter} + 1 else {counter}",
                f"i64.i32 (i32.max 0 (i32.min ({narrow} - 3) (i32.i64 {extent} - 9)))",
                f"i64.i32 (({narrow} + 2147483620) % i32.i64 {extent})",
                f"({counter} + 9223372036854775790) % {extent}",
                f"{last} - {counter}",
                f"{counter} / 33",
                f"({counter} * 3) % {extent}",
                f"if k > 40 then {counter} + 3 else {counter}",  # out of bounds, on one input
            ]
        )

    def condition(self, depth):
        order = self.random.choice(["<", "<=", "==", ">", ">=", "!="])
        left = self.random.choice(["j", "j", "i", "j - 20", "j %% 40"])
        if self.random.random() < 0.3:
            return f"{self.value(depth)} {order} {self.value(0)}"
        if self.random.random() < 0.3:
            return f"i32.i64 ({left}) {order} i32.i64 k - 7"
        return f"{left} {order} {self.random.choice(['0', 'k', 'k - 9', 'm - 1', 'i'])}"

    def value(self, depth):
        kind, choice = self.kind, self.random.randrange(14) if depth > 0 else -1
        if choice < 0:
            return f"{self.random.choice('ab')}[{self.index('i', 'n')}, {self.index('j', 'm')}]"
        x, y = self.value(depth - 1), self.value(self.random.randrange(depth))
        if choice < 3:
            return f"({x} {'+-*'[choice]} {y})"
        if choice < 5:
            return f"(if {self.condition(depth - 1)} then {x} else {y})"
        if choice < 7:
            self.loops += 1
            s, t = f"s{self.loops}", f"t{self.loops}"
            count = self.random.choice(["n", "n", "i", "i64.min n j", "i64.min n 3"])
            return f"(loop {s} = {x} for {t} < {count} do {s} / 2 + {y} * b[{t}, {self.index('j', 'm')}])"
        if choice < 8:
            self.loops += 1
            s, t = f"s{self.loops}", f"t{self.loops}"
            return f"(loop ({s}, {t}) = ({x}, 0i32) while {s} > 1 && {t} < 9 do ({s} / 2 + {y} / 8, {t} + 1)).0"
        if choice < 9:
            return f"b[i, i64.{kind} ({kind}.min 99 ({kind}.abs {x})) % m]"
        return f"({self.random.choice(self.functions(x, y))})"

    def functions(self, x, y):
        kind = self.kind
        forms = [f"{kind}.max {x} {y}", f"{kind}.min {x} {y}", f"blend_{kind} {x} {y}", f"{kind}.bool ({x} < {y})"]
        forms += [f"{x} / (1 + {kind}.abs {y} % 64)", f"{x} * {kind}.i64 (j % 7 - i)", f"-{x} * {kind}.sgn {y}"]
        if not kind.startswith("f"):
            forms += [f"{x} {op} {y}" for op in "&|^"] + [f"{x} {op} ({y} % 8)" for op in ("<<", ">>")]
            forms += [f"{x} {op} {by}" for op in ("/", "%", "//", "%%") for by in ("7", "8", f"(1 + {y} % 5)")]
            forms += [f"{kind}.{t} ({t}.{kind} {x} * 3)" for t in ("u8", "i16", "u32", "u64")]
            forms += [f"{kind}.{t} ({t}.{kind} ({x} % 99) / 3)" for t in ("f32", "f64")]
            return [
                *forms,
                f"{kind}.i32 ({kind}.popc {x})",
                f"{x} ** {self.random.choice([2, 3, 6])}",
                f"{x} << {y} % (if k == 7 then 99 else 5)",
            ]
        forms += [f"{kind}.{f} ({kind}.abs {x} + 1) + {y}" for f in ("sqrt", "log", "floor", "ceil", "round")]
        forms += [f"{kind}.{f} {x} * {y}" for f in ("sin", "cos", "tanh", "atan", "asinh")]
        forms += [f"{kind}.{f} {x} {y}" for f in ("atan2", "hypot")]
        forms += [f"{kind}.{t} ({t}.{kind} ({kind}.abs {x} % 99))" for t in ("i32", "u32", "u64", "u8", "f64", "f32")]
        forms += [f"{kind}.{f} {x} {y} {x}" for f in ("fma", "mad", "lerp")]
        forms += [f"({kind}.abs {x} + 1) ** {power}" for power in ("0.5", "2", "1.5", f"{kind}.cos {y}")]
        forms += [f"{kind}.exp (-{kind}.abs {x})", f"{kind}.copysign {x} {y}", f"{kind}.i32 (i32.{kind} {x})"]
        return [*forms, f"{kind}.cos {x} * {kind}.sin {x}", f"if {kind}.isnan {x} then 1 else {y}"]


def arithmetic_entry(random, name, in_any_order=True):
    """Without `in_any_order`, it leaves out what the multicore backend may round differently from run to run."""
    kind = random.choice(("f32", "f32", "f32", "f64", "i32", *KINDS))
    expressions = Arithmetic(random, kind)
    value, other = expressions.value(random.randint(1, 3)), expressions.value(1)
    flat = f"(tabulate (n * m) (\\p -> let i = p / m let j = p % m in {value}))"
    row, places = f"(tabulate m (\\j -> {value}))", "(tabulate (n * m) (\\p -> p * p % 23 - 2))"
    bodies = [
        f"tabulate_2d n m (\\i j -> {value})",
        f"tabulate_2d n m (\\i j -> [{value}, {other}])",
        f"tabulate_2d m n (\\j i -> {value})",
        flat,
        f"tabulate n (\\i -> loop sum = 0 for j < m do sum + {value})",
        f"tabulate_2d n m (\\i j -> loop sum = {other} for t < n do sum / 2 + a[i, t % m] * b[t, j])",
        f"tabulate m (\\j -> loop sum = 0 for i < n do sum / 2 + {value})",
        f"tabulate n (\\i -> reverse (loop r = {row} for j < m - 1 do r with [j + 1] = r[j] / 2 + {other}))",
        f"tabulate n (\\i -> let r = opaque {row} in tabulate m (\\j -> r[j * j % m] + {other}))",
        f"loop a = copy a for i < n do loop a for j < m do a with [i, j] = {value} / 8",
        f"loop c = copy a for i < n do loop c for j < m do c with [i, j] = c[i, j / 2] + {value}",
        f"loop c = copy a for i < n do loop c for j < m do c with [i, j] = c[i, j] + {value}",
        f"loop a = copy a for _step < 2 do tabulate_2d n m (\\i j -> {value} / 8)",
        f"scatter (replicate (2 * n * m) 0) (tabulate (n * m) (\\p -> 3 * p - 5)) {flat}",
        f"tabulate n (\\i -> loop (best, at) = (0, 0) for j < m do let x = {value} "
        "in if x > best then (x, j) else (best, at)) |> unzip",
    ]
    if in_any_order:
        bodies += [f"{kind}.{fold} {flat}" for fold in ("sum", "maximum", "minimum")]
        bodies += [f"hist (+) 0 17 {places} {flat}", f"scatter (replicate 17 0) {places} {flat}"]
        bodies += [f"scan {kind}.max 0 {flat}", f"filter (> 1) {flat}", f"tabulate n (\\i -> scan (+) 0 {row})"]
    # Stock's multicore scheduler hangs on some empty arrays.
    return entry_of(random, name, kind, random.choice(bodies), least_columns=0 if in_any_order else 1)


def scan_entry(random, name):
    """A loop that carries scalars, by operations that may or may not make a scan or a relay."""
    kind = random.choice(("i32", "i64", "u16", "i8", "f32", "f64"))
    expressions = Arithmetic(random, kind)
    factor = {"i32": 77777773, "i64": 7777777777777777773}.get(kind, 73)

    def step(own, known, operation, depth):
        x = f"({expressions.value(random.randrange(2))} * {factor} + {random.choice(['0', '1', *known])})"
        choice = random.randrange(8)
        if choice < 4 and depth > 0:
            condition = random.choice([expressions.condition(0), f"{x} % 5 < 3", f"{x} % 5 < 3", f"{own} > 9"])
            sides = [step(own, known, operation, depth - 1), random.choice([own, x, step(own, known, operation, 0)])]
            return "(if {} then {} else {})".format(condition, *random.sample(sides, 2))
        inner = step(own, known, operation, depth - 1) if choice == 4 and depth > 0 else own
        return operation.format(*random.sample([inner, x], 2))

    operations = [f"({{}} {op} {{}})" for op in "+++-" + "&|^" * (kind[0] != "f")] + [
        f"({kind}.{op} {{}} {{}})" for op in ("min", "max")
    ]
    first, second = step("s", [], random.choice(operations), 2), step("t", ["s"], random.choice(operations), 1)
    flag = random.choice(["f", "f || s > 99", "f && t != 3", "if s < t then f else s % 2 == 0"])
    stored = random.choice(["s + t", f"t + {kind}.bool f", f"a[i, i64.{kind} s % m]", "0"])
    if random.random() < (0.8 if kind[0] == "f" else 0.3):
        stored += f" + {kind}.f32 (9 * f32.sin (f32.{kind} s) * f32.cos (f32.{kind} t) + 9)"
    body = f"""tabulate n (\\i -> loop (r, s, t, f) = (replicate m 0, 5, 7, i % 2 == 0) for j < m do
      let s = {first} let t = {second} let f = {flag} in (r with [j] = {stored}, s, t, f)) |> unzip4"""
    return entry_of(random, name, kind, body)


def buffers_entry(random, name):
    """A map whose iterations each have a loop over arrays."""
    kind = random.choice(("f32", "f32", "f64", "i32", "i8"))
    expressions = Arithmetic(random, kind)

    def row(*names):
        reads = "".join(f"{name}[{expressions.index('j', 'm')}] / 4 + " for name in names)
        return f"(tabulate m (\\j -> {reads}{expressions.value(1)} / 4))"

    def start():
        return random.choice([row(), "a[i]", "b[0]", "(reverse b[i])"])

    steps, vector = random.choice(["3", "k", "i % 4"]), f"[m]{kind}"
    body = random.choice(
        [
            f"loop (r: {vector}) = {start()} for _s < {steps} do {row('r')}",
            f"loop (r: {vector}) = {start()} for s < {steps} do if s % 2 == 0 then {row('r')} else r",
            f"loop (r: {vector}) = {start()} for _s < {steps} do if a[i, 0] > 1 then {row('r')} else reverse r",
            f"(loop (r: {vector}, q: {vector}) = ({start()}, {start()}) for _s < {steps} do (q, {row('r', 'q')})).0",
            f"(loop (r: {vector}, s) = ({start()}, 0) while s < 5 && r[0] > 0 do ({row('r')}, s + 1)).0",
            f"loop (r: {vector}) = {row()} for s < {steps} do {row('r')} with [s % m] = r[0]",
            f"loop (r: {vector}) = {start()} for _s < 2 do "
            f"loop (r: {vector}) for _t < {steps} do halves_{kind} {row('r')}",
        ]
    )
    whole = random.choice(
        ["{}", "{}", "map (\\r -> r[m / 2]) ({})"] + ["reduce (map2 (+)) (replicate m 0) ({})"] * (kind[0] == "i")
    )
    return entry_of(random, name, kind, whole.format(f"tabulate n (\\i -> {body})"), least_columns=1)


def entry_of(random, name, kind, body, least_columns=0):
    source = f"entry {name} [n][m] (a: [n][m]{kind}) (b: [n][m]{kind}) (k: i64) =\n  {body}\n"

    def data(shape, k, extremes=0):
        return b"".join(array(random, kind, shape, extremes) for _ in "ab") + f" {k}i64".encode()

    cases = [
        ((2, least_columns), 1),
        ((3, 8), 1),
        ((random.randint(33, 40), random.randint(15, 70)), 3),
        ((19, 131), -2),
    ]
    return Entry(name, source, [data(*case) for case in [*cases, ((2, 50), 41)]], (data((35, 67), 7, 0.02),))
