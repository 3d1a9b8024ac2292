-- The angle of a damped pendulum, some time after it was let go.
def swing (gravity: f32) (damping: f32) (steps: i64) (start: f32) (time: f32) : f32 =
  let dt = time / f32.i64 steps
  let (angle, _) =
    loop (angle, speed) = (start, 0)
    for _i < steps do
      let speed = speed - dt * (gravity * f32.sin angle + damping * speed)
      in (angle + dt * speed, speed)
  in angle

entry simulate [n] (gravity: f32) (damping: f32) (starts: [n]f32) (times: [n]f32) (steps: i64) : [n]f32 =
  map2 (swing gravity damping steps) starts times
