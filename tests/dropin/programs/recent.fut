-- What only recent releases have: a parameter of the program's own, also in a kernel, and recursion.

def depth (n: i64) : i64 = if n == 0 then 0 else 1 + depth (n - 1)

entry main (xs: []i64) = map (\x -> x + #[param(size)] 7i64) xs

entry deep (ns: []i64) = map depth ns
