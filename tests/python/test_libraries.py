"""PyTorch, CuPy and JAX, where they are installed, on the host and on a GPU."""

import contextlib
import functools
import gc
import multiprocessing

import futhark_rt as rt
import numpy as np
import pytest
from conftest import SUBJECT, needs_cuda, subject_on

IMAGES = np.random.default_rng(0).integers(0, 256, (3, 37, 41, 3), np.uint8)
PLANAR = IMAGES.transpose(0, 3, 1, 2).astype(np.float32)
DELAY_CYCLES = 50_000_000  # long enough for unordered work to overtake it


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def cupy():
    needs_cuda()
    return pytest.importorskip("cupy")


@pytest.fixture
def jax():
    return pytest.importorskip("jax")


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda":
        needs_cuda()
    return request.param


def program_for(device):
    return subject_on("cuda" if device == "cuda" else "multicore")


def test_torch_copies(torch, device):
    images = torch.tensor(IMAGES, device=device).permute(0, 3, 1, 2)
    for name in ("float32", "bfloat16", "float16", "bool", "int64"):
        for dtype in (name, getattr(torch, name)):
            planar = rt.ascontiguous(images, dtype)
            assert (planar.device, planar.is_contiguous()) == (images.device, True)
            assert torch.equal(planar, images.to(getattr(torch, name)))
    host = np.zeros(PLANAR.shape, np.float32)
    rt.copy(host, images)
    assert np.array_equal(host, PLANAR)
    rt.copy(images, host[::-1])
    assert np.array_equal(images.cpu(), PLANAR[::-1])


def test_unusual_tensors_are_copied_or_refused_by_name(torch, device):
    numbers = torch.tensor([1 + 2j, 3 + 4j], device=device)
    host = np.zeros(2, np.complex64)
    for tensor in (numbers, torch.nn.Parameter(numbers, requires_grad=False)):
        rt.copy(host, tensor)
        rt.copy(host.real, tensor.imag)
        assert host.tolist() == [2 + 2j, 4 + 4j]
    assert rt.ascontiguous(torch.tensor(3, device=device), float).item() == 3
    assert rt.ascontiguous(torch.ones(0, 3, device=device).T, "int8").shape == (3, 0)
    refused = [
        (torch.ones(2, device=device, requires_grad=True), r"detach\(\)"),
        (numbers.conj(), "resolve_conj"),
        (numbers.conj().imag, "resolve_neg"),
    ]
    for tensor, message in refused:
        with pytest.raises(BufferError, match=message):
            rt.ascontiguous(tensor)


def test_torch_calls_copy_nothing(torch, device):
    program, xs = program_for(device), torch.arange(5.0, device=device)
    assert torch.from_dlpack(program.same(xs)).data_ptr() == xs.data_ptr()
    result = program.add(xs[1:], xs.cpu()[:4])
    assert torch.from_dlpack(result).data_ptr() == torch.from_dlpack(result).data_ptr()
    assert torch.from_dlpack(result).tolist() == [1, 3, 5, 7]
    assert (torch.from_dlpack(program.overwrite(xs))[0], xs[0]) == (99, 0)


@pytest.mark.parametrize("change", ["data", "set_", "resize_", "share_memory_"])
def test_a_result_never_reads_storage_that_a_tensor_has_left(torch, device, change):
    program, size = program_for(device), 1 << 20
    for wrap in (lambda t: t, lambda t: torch.nn.Parameter(t, requires_grad=False)):
        xs, counts = (wrap(torch.ones(size, dtype=dtype, device=device)) for dtype in (torch.float32, torch.int32))
        same, pairs = program.same(xs), program.pairs((counts, xs))
        for tensor in (xs, counts):
            other = torch.zeros_like(tensor)
            steps = {"data": (setattr, tensor, "data", other), "set_": (tensor.set_, other)}
            steps |= {"resize_": (tensor.resize_, 2 * size), "share_memory_": (tensor.share_memory_,)}
            with contextlib.suppress(RuntimeError):  # as after tensor.numpy()
                steps[change][0](*steps[change][1:])
        litter = [torch.full((size,), 3.0, device=device) for _ in range(4)]
        if (change, device) in [("share_memory_", "cpu"), ("resize_", "cuda")]:
            for use in (same.tolist, functools.partial(program.pairs, pairs)):
                with pytest.raises(BufferError, match="PyTorch has moved"):
                    use()
        else:
            assert ((same == 1).all(), pairs[-1], len(litter)) == (True, (1, 1), 4)


def test_cupy_copies_and_calls(cupy):
    images = cupy.asarray(IMAGES).transpose(0, 3, 1, 2)
    planar = rt.ascontiguous(images[:, ::-1, ::-1], "float32")
    assert type(planar) is cupy.ndarray
    assert np.array_equal(planar.get(), PLANAR[:, ::-1, ::-1])
    xs = cupy.arange(5, dtype="float32")
    same = subject_on("cuda").same(xs)
    assert cupy.from_dlpack(same).data.ptr == cupy.asarray(same).data.ptr == xs.data.ptr
    for backend in ("cuda", "multicore", "opencl"):
        assert np.asarray(subject_on(backend).add(xs[::-1], xs)).tolist() == [4] * 5


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "i8", "q", "u8", "f2", "f4", "f8", "c8"])
def test_a_cupy_array_and_one_of_a_subclass_are_read_alike(cupy, dtype):
    class Subclass(cupy.ndarray):
        pass

    values = IMAGES[0, :, :, 0].astype(dtype)
    on_device = cupy.asarray(values)
    for array in (on_device.view(type=Subclass), on_device, on_device):
        for index in (np.s_[::-2, 3:], np.s_[2, 3, ...], np.s_[:0]):
            host = np.zeros_like(values[index])
            rt.copy(host, array[index])
            assert np.array_equal(host, values[index])


def test_jax_copies_and_calls(jax, device):
    place = jax.devices(device)[0]
    images = jax.device_put(IMAGES, place)
    for dtype in (jax.numpy.float32, jax.numpy.bfloat16):
        converted = rt.ascontiguous(images, dtype)
        assert isinstance(converted, jax.Array)
        assert (converted.dtype, converted.device) == (dtype, place)
        assert np.array_equal(converted, IMAGES.astype(dtype))
        assert np.array_equal(rt.ascontiguous(converted, "uint8"), IMAGES)
    with pytest.raises(ValueError, match="dst is read-only"):
        rt.copy(images, IMAGES)
    program, xs = program_for(device), jax.device_put(np.arange(3, dtype=np.float32), place)
    assert jax.numpy.from_dlpack(program.add(xs, xs)).tolist() == [0, 2, 4]
    assert jax.numpy.from_dlpack(program.same(xs)).tolist() == [0, 1, 2]
    assert (np.asarray(program.overwrite(xs))[0], xs[0]) == (99, 0)


@pytest.mark.parametrize("side", [False, True])
def test_work_stays_in_order_with_torchs_stream(torch, side):
    program = subject_on("cuda")
    stream = torch.cuda.Stream() if side else torch.cuda.default_stream()
    with torch.cuda.stream(stream):
        src, dst = torch.zeros(2, 8192, 8192, device="cuda")
        for value in (1.0, 2.0, 3.0):  # the first round compiles kernels, and so waits
            torch.cuda._sleep(DELAY_CYCLES)
            src.fill_(value)
            rt.copy(dst.T, src)
            assert dst[-64:].clone().min() == value
            torch.cuda._sleep(DELAY_CYCLES)
            src.fill_(-value)
            assert torch.from_dlpack(program.scale(src, 2)).max() == -2 * value


def test_a_copy_on_the_default_stream_comes_before_a_call(torch):
    program = subject_on("cuda")
    src, dst = torch.zeros(2, 8192, 8192, device="cuda")
    for value in (1.0, 2.0, 3.0):
        src.fill_(value)
        rt.copy(dst.T, src)
        assert torch.from_dlpack(program.scale(dst[-64:], 2)).min() == 2 * value


def test_a_copy_on_a_side_stream_does_not_wait_for_the_default_one(torch):
    needs_cuda()
    src, dst = torch.ones(2, 256, 256, device="cuda")
    side = torch.cuda.Stream()
    for cycles in (0, 20 * DELAY_CYCLES):
        torch.cuda.synchronize()
        torch.cuda._sleep(cycles)
        with torch.cuda.stream(side):
            rt.copy(dst.T, src)
        side.synchronize()
    assert not torch.cuda.default_stream().query()


def test_a_copy_is_captured_in_a_cuda_graph(torch):
    needs_cuda()
    src, dst = torch.zeros(64, 48, device="cuda"), torch.zeros(48, 64, device="cuda", dtype=torch.float16)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        rt.copy(dst.T, src)  # which compiles its kernel
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        rt.copy(dst.T, src)
    src.uniform_()
    graph.replay()
    assert torch.equal(dst.T, src.half())


def test_replayed_launches_follow_the_argument_and_precede_the_result(torch):
    needs_cuda()
    program = rt.load(SUBJECT, "cuda", adapt_force="replay")
    xs = torch.zeros(1 << 20, device="cuda")
    torch.cuda.synchronize()
    for stream in (torch.cuda.default_stream(), torch.cuda.Stream()):
        with torch.cuda.stream(stream):
            for value in (1.0, 2.0, 3.0, 4.0):
                torch.cuda._sleep(DELAY_CYCLES)
                xs.fill_(value)
                assert torch.from_dlpack(program.rotate_often(xs, 100)).unique().tolist() == [value + 100.5]


def test_pinned_and_managed_memory(torch, cupy):
    pinned = torch.from_numpy(IMAGES).pin_memory().permute(0, 3, 1, 2)
    with cupy.cuda.using_allocator(cupy.cuda.malloc_managed):
        managed = cupy.zeros(PLANAR.shape, "float32")
    rt.copy(managed, pinned)
    pinned.zero_()  # the copy has finished with host memory
    assert np.array_equal(subject_on("cuda").same(managed.ravel()), PLANAR.ravel())


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_cuda_program_works_after_spawn_and_names_a_fork():
    program = subject_on("cuda")
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert np.asarray(pool.apply(program.add, [[1], program.same([2])])).tolist() == [3]
    with multiprocessing.get_context("fork").Pool(1) as pool, pytest.raises(rt.Error, match="fork"):
        pool.apply_async(program.add, [[1], [2]]).get(60)


def test_a_copy_between_two_libraries_streams(torch, cupy):
    with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
        src, dst = torch.zeros(4096, 4096, device="cuda"), cupy.zeros((4096, 4096), "float16")
        for value in (1.0, 2.0, 3.0):
            torch.cuda._sleep(DELAY_CYCLES)
            src.fill_(value)
            rt.copy(dst.T, src)
            assert dst.min() == value


def test_a_jax_array_is_waited_for(jax, cupy):
    slow = jax.jit(lambda x: jax.lax.fori_loop(0, 200, lambda _, y: y + 1, x, unroll=False))
    xs, dst = jax.numpy.zeros((4096, 4096)), cupy.zeros((4096, 4096), "float32")
    with cupy.cuda.Stream(non_blocking=True):
        for step in (1, 2, 3):
            xs = slow(xs)
            rt.copy(dst, xs)
            assert dst.min() == 200 * step


def test_exported_memory_is_not_reused_under_another_stream(torch):
    program = subject_on("cuda")
    ones = torch.ones(1024, 1024, device="cuda")
    torch.cuda.synchronize()
    side = torch.cuda.Stream()
    for _ in range(3):
        with torch.cuda.stream(side):
            result = torch.from_dlpack(program.scale(ones, 2))
            torch.cuda._sleep(DELAY_CYCLES)
            read_late = result.clone()
        del result
        gc.collect()
        program.scale(ones, 5)
        torch.cuda.synchronize()
        assert read_late.max() == 2


def test_a_write_through_an_export_is_seen_by_the_next_call(torch):
    program = subject_on("cuda")
    for _ in range(2):
        result = program.scale([[1]], 1)
        with torch.cuda.stream(torch.cuda.Stream()):
            tensor = torch.from_dlpack(result)
            torch.cuda._sleep(DELAY_CYCLES)
            tensor.fill_(7)
        assert np.asarray(program.scale(result, 2)).item() == 14
