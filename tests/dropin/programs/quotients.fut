-- Divides numbers of every size, with zeros, subnormals, infinities and NaNs, by an argument and by literals.
def digest (xs: []u64) = reduce (^) 0 (map2 (\i x -> x * (2 * u64.i64 i + 1)) (indices xs) xs)

def scrambled (i: i64) =
  let x = u64.i64 i * 0x9e3779b97f4a7c15
  let x = (x ^ (x >> 29)) * 0xbf58476d1ce4e5b9
  -- Without the low bits come powers of two, zeros and infinities.
  in if i % 5 == 0 then x & 0xff80000000000000 else if i % 5 == 1 then x & 0xfff0000000000000 else x

def main (n: i64) (divisor: f64) =
  let c = f32.f64 divisor
  let singles = opaque (tabulate (n * n) (\i -> f32.from_bits (u32.u64 (scrambled i >> 32))))
  let doubles = opaque (tabulate (n * n) (f64.from_bits <-< scrambled))
  let moved = loop xs = copy singles for _i < 20 do map (\x -> x / c / -1.1) (rotate 1 xs)
  -- In a loop of nine rounds, so that only some threads meet an operand that is out of the ordinary.
  let looped (f: f32 -> f32 -> f32) =
    tabulate (opaque (n * n - 10)) (\i -> loop bits = 0 for j < 9 do
      let tame k = let x = #[unsafe] singles[k] in if k % 11 == 0 then x else f32.u32 (f32.to_bits x % 1000) * 0.37
      in bits * 31 + u64.u32 (f32.to_bits (f (tame (i + j)) (tame (i + j + 1) + f32.i64 (i % 2)))))
    |> opaque |> digest
  let of_singles xs = digest (opaque (map (u64.u32 <-< f32.to_bits) xs))
  let of_doubles xs = digest (opaque (map f64.to_bits xs))
  in [of_singles (map (/ c) singles), of_singles (map (/ 10) singles), of_singles moved,
      of_doubles (map (/ divisor) doubles), of_doubles (map (/ -0.3) doubles),
      looped (\x _ -> f32.sqrt x), looped (\_ y -> 1 / y), looped (\x y -> -x / y), looped (\x _ -> x / c)]
