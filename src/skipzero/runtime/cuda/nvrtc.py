"""Compiles CUDA source to machine code. It needs no GPU."""

import functools
from typing import Any

from ..cache import KERNELS, digest
from ..errors import CompileError, CudaError
from ..source import Source
from .driver import MEND


@functools.cache
def _api() -> Any:
    try:
        from cuda.bindings import nvrtc

        nvrtc.nvrtcVersion()
    except Exception:  # the bindings raise types of their own when the library is missing
        raise CudaError(f"the CUDA compiler NVRTC is not installed; {MEND}") from None
    return nvrtc


def version() -> tuple[int, int]:
    _, major, minor = _api().nvrtcVersion()
    return major, minor


def build(source: Source, capability: tuple[int, int]) -> bytes:
    """A cubin, from the cache if it is there. PTX would be refused by a driver older than the compiler."""
    options = _options(source, capability)
    key = digest(source.text, options, "nvrtc", version())
    image = KERNELS.get(key)
    if image is None:
        (image,) = _compile(source, options, "CUBIN")
        KERNELS.put(key, image)
    return image


def listing(source: Source, capability: tuple[int, int]) -> tuple[str, str]:
    """The PTX of what `build` would make, and the assembler's report of each kernel's registers and spills."""
    afresh = [b"--no-cache"] * (version() >= (12, 9))  # NVRTC's own cache would keep the assembler from running
    ptx, log = _compile(source, [*_options(source, capability), *afresh, b"--ptxas-options=-v"], "PTX", "ProgramLog")
    return _text(ptx), _text(log)


def _options(source: Source, capability: tuple[int, int]) -> list[bytes]:
    oldest = min(_api().nvrtcGetSupportedArchs()[1])
    if capability < divmod(oldest, 10):
        raise CudaError(
            f"this GPU has compute capability {capability[0]}.{capability[1]}, and NVRTC {version()[0]} compiles only "
            f"for {oldest / 10} and later; use a newer GPU, or the CPU"
        )
    own = "a" if capability == (9, 0) and "wgmma" in source.text else ""  # instructions that no later GPU has
    return [f"--gpu-architecture=sm_{capability[0]}{capability[1]}{own}".encode(), b"--std=c++17"]


def _compile(source: Source, options: list[bytes], *outputs: str) -> list[bytes]:
    nvrtc = _api()
    _, program = nvrtc.nvrtcCreateProgram(source.text.encode(), source.name.encode(), 0, [], [])

    def fetch(output: str) -> bytes:
        content = bytearray(getattr(nvrtc, f"nvrtcGet{output}Size")(program)[1])
        getattr(nvrtc, f"nvrtcGet{output}")(program, content)
        return bytes(content)

    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
        if status:
            raise CompileError(source.name, _text(fetch("ProgramLog")) or status.name)
        return [fetch(output) for output in outputs]
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def _text(content: bytes) -> str:
    return content.rstrip(b"\0").decode(errors="replace")
