"""Random kernels of sums and products, in the forms that a GPU's compiler rearranges before it fuses them."""

FACTORS = ["1", "(-1)", "2", "(-2)", "0.5", "0.3", "k", "one"]


def function(random, kind):
    """Each step uses recent values, so that few are dead and some are used twice."""
    names, lines = ["x", "y", "z"], []
    for index in range(random.randrange(5, 14)):
        a, b, c, d = (random.choice(names[-5:]) for _ in range(4))
        factor, sign = random.choice(FACTORS), random.choice("+-")
        value = random.choice(
            [
                f"{a} * {b}",
                f"{a} * {b}",
                f"{a} {sign} {b}",
                f"{a} * {b} {sign} {c}",
                f"{c} {sign} {a} * {b}",
                f"{a} * {b} {sign} {c} * {d}",
                f"{c} {sign} {factor} * ({a} * {b})",
                f"{factor} * {a} {sign} {c} * {d}",
                f"{c} {sign} {a} * {b} / {factor}",
                f"{a} / {factor} {sign} {c} * {d}",
                f"(if {a} > {c} then 1 else -1) * (({a} + {b}) / {factor}) {sign} {c} * {d}",
                f"{factor} * {a}",
                f"(-{a}) {sign} {b}",
                f"{a} / (2 + {b} * {b})",
                f"if {random.choice(['flag', f'{a} > {c}'])} then {a} * {b} else {c} {sign} {d}",
                f"{kind}.{random.choice(['sin', 'cos', 'tanh', 'abs'])} ({a} * {b})",
                f"{kind}.exp (-{a} * {a}) {sign} {b}",
            ]
        )
        names.append(f"v{index}")
        lines.append(f"let {names[-1]} = {value}")
    return f"(\\(x: {kind}, y, z) -> {' '.join(lines)} in {' + '.join(names[-3:])})"


def program(random, kernels):
    """Its arguments are an array, k, a 1 and a boolean. Every other kernel is a derivative."""
    # Maps of different lengths are not fused.
    lines = ["def main [n] (xs: [n]f32) (k: f32) (one: f32) (flag: bool) ="]
    for index in range(kernels):
        kind = random.choice(["f32", "f64"])
        point = ", ".join(f"{kind}.f32 xs[(i + {shift}) % n]" for shift in range(3))
        value = f"{function(random, kind)} ({point})"
        if index % 2:
            value = f"let (p, q, r) = vjp {function(random, kind)} ({point}) k in p * q - r"
        scalars = f"let k = {kind}.f32 k let one = {kind}.f32 one"
        lines.append(f"  let r{index} = tabulate (opaque (n - {index})) (\\i -> {scalars} in {value})")
    return "\n".join([*lines, f"  in ({', '.join(f'r{index}' for index in range(kernels))})\n"])
