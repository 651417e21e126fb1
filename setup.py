"""Builds the launcher against Python's stable ABI. Everything else is declared in pyproject.toml."""

from setuptools import Extension, setup

launcher = Extension(
    "skipzero.runtime._skipzero_launcher",
    sources=["src/skipzero/runtime/launcher.c", "src/skipzero/runtime/pool.c"],
    depends=[f"src/skipzero/runtime/{name}.h" for name in ("pool", "placement", "stack")],
    define_macros=[("Py_LIMITED_API", "0x030B0000")],
    extra_compile_args=["-std=gnu11", "-O2", "-pthread"],
    extra_link_args=["-pthread"],
    py_limited_api=True,
)

setup(ext_modules=[launcher], options={"bdist_wheel": {"py_limited_api": "cp311"}})
