type shape = #circle f32 | #rect f32 f32 | #none
type~ route = #path ([]i32) | #lost

module counter : {
  type~ t
  val make [n] : [n]i32 -> t
  val total : t -> i32
  val clear : *t -> *t
} = {
  type~ t = (i32, []i32)
  def make (xs: []i32) = (1i32, xs)
  def total ((n, xs): t) = loop n for x in xs do n + x
  def clear ((n, xs): *t) : *t = (n, xs with [0] = 0)
}

type~ record = {name: u8, weights: []f32}
type~ pair = (i32, []f32)

def table : []i32 = map (* 3) (map i32.i64 (iota 4))

entry scalars (a: i8) (b: i16) (c: i32) (d: i64) (e: u8) (f: u16) (g: u32) (h: u64)
              (i: f16) (j: f32) (k: f64) (l: bool) =
  (a, b, c, d, e, f, g, h, i, j, k, l)

entry scale (xs: [][]f32) (k: f32) = map (map (* k)) xs
entry same (xs: []f32) = xs
entry twice (xs: []f32) = let ys = map (+ 1) xs in (ys, ys)
entry constant = table
entry add [n] (xs: [n]f32) (ys: [n]f32) = map2 (+) xs ys
entry gather (xs: []f32) (is: []i32) = map (\i -> xs[i]) is
entry overwrite (xs: *[]f32) : *[]f32 = xs with [0] = 99
entry count (mask: []bool) = (i64.sum (map i64.bool mask), map not mask)
entry put (xs: *[]f32) (ys: []f32) : *[]f32 = xs with [0] = ys[0]
entry clear_first (xs: *[]i32) : *[]i32 = xs with [0] = -1
entry swap (xs: []f32) (ys: []f32) = (ys, xs)
entry spin (n: i64) = loop x = 1u32 for _i < n do x * 1664525 + (x >> 7)
entry rotate_often (xs: []f32) (n: i64) = loop ys = map (+ 0.5) xs for _i < n do map (+ 1) (rotate 1 ys)
entry unit (_: ()) (_: {}) = ()

entry nested (p: (i32, (bool, []f32))) = (p.1.1, (p.0, !p.1.0))
entry rename (r: record) : record = r with name = r.name + 1
entry overwrite_field (p: *pair) : *pair = (p.0, p.1 with [0] = 99)

entry grow (s: shape) : shape =
  match s
  case #circle r -> #rect r r
  case #rect _ _ -> #none
  case #none -> #circle 1

entry follow (r: route) : route = r

entry pairs (xs: [](i32, f32)) = xs
entry overwrite_pairs (xs: *[](i32, f32)) : *[](i32, f32) = xs with [0] = (99, 99)
entry shapes (s: shape) : []shape = [s, #none]

entry make (xs: []i32) : counter.t = counter.make xs
entry total (c: counter.t) = counter.total c
entry clear (c: *counter.t) : *counter.t = counter.clear c
