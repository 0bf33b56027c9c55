"""Calls a model several times in one context, through the C interface."""

import ctypes as c

import numpy as np

DTYPES = dict(enumerate([*"?bhilBHILe", "V2", *"fd"], start=1))


class Tensor(c.Structure):
    _fields_ = (
        ("dtype", c.c_int),
        ("rank", c.c_int32),
        ("shape", c.POINTER(c.c_int64)),
        ("data", c.c_void_p),
        ("bytes", c.c_size_t),
        ("reserved", c.c_uint64 * 4),
    )

    @classmethod
    def of(cls, array):
        number = next(n for n, code in DTYPES.items() if array.dtype == code)
        shape = (c.c_int64 * array.ndim)(*array.shape)
        return cls(number, array.ndim, shape, array.ctypes.data, array.nbytes)

    def copy(self):
        flat = np.frombuffer(c.string_at(self.data, self.bytes), DTYPES[self.dtype])
        return flat.reshape(self.shape[: self.rank])


class Options(c.Structure):
    _fields_ = (("size", c.c_size_t), ("threads", c.c_int32), ("others", c.c_uint64 * 6))


class FunctionInfo(c.Structure):
    _fields_ = (("name", c.c_char_p), ("input_count", c.c_size_t), ("result_count", c.c_size_t))


class Context:
    """Use it in a `with`. Arrays are passed as they are, so a mutable input changes."""

    def __init__(self, build_folder, path, device="cpu", threads=1):
        self.api = api = c.CDLL(build_folder / "libferrule.so")
        api.fr_report_create.restype, api.fr_report_text.restype = c.c_void_p, c.c_char_p
        api.fr_module_function.restype = c.POINTER(FunctionInfo)
        self.report = c.c_void_p(api.fr_report_create())
        self.model, self.module, self.context = c.c_void_p(), c.c_void_p(), c.c_void_p()
        self.check(api.fr_model_open, bytes(path), None, c.byref(self.model))
        build = api.fr_model_compile if device == "cpu" else api.fr_model_interpret
        self.check(build, self.model, c.byref(self.module))
        options = Options(c.sizeof(Options), threads)
        self.check(api.fr_context_create, self.module, c.byref(options), c.byref(self.context))

    def check(self, function, *arguments):
        function(*arguments, self.report)
        text = self.api.fr_report_text(self.report).decode()
        self.api.fr_report_clear(self.report)
        if text:
            raise RuntimeError(text)

    def __call__(self, *arrays, function=0):
        number = c.c_size_t(function)
        count = self.api.fr_module_function(self.module, number).contents.result_count
        inputs, results = (Tensor * len(arrays))(*map(Tensor.of, arrays)), (Tensor * count)()
        given = (inputs, c.c_size_t(len(arrays)), results, c.c_size_t(count))
        self.check(self.api.fr_call, self.context, number, *given)
        return [result.copy() for result in results]

    def reset(self, seed=0):
        self.check(self.api.fr_context_reset, self.context, c.c_uint64(seed))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.api.fr_context_destroy(self.context)
        self.api.fr_module_destroy(self.module)
        self.api.fr_model_close(self.model)
        self.api.fr_report_destroy(self.report)
