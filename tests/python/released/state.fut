type particle = {pos: f32, vel: f32}

entry init (n: i64) : []particle = replicate n {pos = 1, vel = 2}
entry total (ps: []particle) = f32.sum (map (\(p: particle) -> p.pos + p.vel) ps)
entry count (n: i64) = iota n
