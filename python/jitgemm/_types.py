"""Number types, by PyTorch's names."""

from typing import NamedTuple


class Type(NamedTuple):
    dlpack_code: int
    bits: int
    constant: str | None  # of jitgemm_type


TYPES = {
    "float16": Type(2, 16, "F16"),
    "bfloat16": Type(4, 16, "BF16"),
    "float32": Type(2, 32, "F32"),
    "float64": Type(2, 64, "F64"),
    "float8_e4m3fn": Type(10, 8, "E4M3"),
    "float8_e5m2": Type(12, 8, "E5M2"),
    "int8": Type(0, 8, "I8"),
    "uint8": Type(1, 8, "U8"),
    "int32": Type(0, 32, "I32"),
    "int64": Type(0, 64, None),
}
HALVES = ("float16", "bfloat16")
WIDE_FLOATS = (*HALVES, "float32", "float64")
FP8 = ("float8_e4m3fn", "float8_e5m2")
FLOATS = (*WIDE_FLOATS, *FP8)
BYTES = ("int8", "uint8")


def name_of(dtype: object) -> str:
    """Takes a name, a dtype of PyTorch or NumPy, or a scalar type such as jax.numpy.bfloat16."""
    return dtype.__name__ if isinstance(dtype, type) else str(dtype).removeprefix("torch.")
